package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/qwetty-go/qwetty"
)

// The lists, which are also the names of the files.
const (
	contacts  = "contacts"
	templates = "templates"
	chats     = "chats"
	messages  = "messages"
)

var topLists = []string{contacts, templates, chats}

type exporter struct {
	client   *qwetty.Client
	folder   *folder
	progress *progress
	skip     string // a chat whose messages are left out
}

func (e *exporter) run(ctx context.Context) error {
	if err := e.count(ctx); err != nil {
		return err
	}
	e.progress.estimate(&e.folder.state)

	// A key that may not read these two can still export its chats.
	var skipped error
	for _, export := range []func() error{
		func() error { return copyList(ctx, e, contacts, e.client.Contacts.Paginate(qwetty.ListParams{})) },
		func() error { return copyList(ctx, e, templates, e.client.Templates.Paginate(qwetty.ListParams{})) },
	} {
		if err := export(); isClosed(err) {
			skipped = errors.Join(skipped, err)
		} else if err != nil {
			return err
		}
	}
	if err := copyList(ctx, e, chats, e.client.Chats.Paginate(qwetty.ListParams{})); err != nil {
		return err
	}
	if err := e.copyMessages(ctx); err != nil {
		return err
	}
	e.progress.summary(&e.folder.state, e.folder.dir)
	if skipped != nil {
		return fmt.Errorf("not every list could be read: %w", skipped)
	}
	return nil
}

func isClosed(err error) bool {
	return errors.Is(err, qwetty.ErrForbidden) || errors.Is(err, qwetty.ErrNotFound)
}

// isDeleted goes by Qwetty's documented words. Any other 404 may be a proxy's or
// a wrong route's, and the messages are still there.
func isDeleted(err error) bool {
	var api *qwetty.APIError
	return errors.Is(err, qwetty.ErrNotFound) && errors.As(err, &api) && strings.Contains(strings.ToLower(api.Message), "chat not found")
}

// count asks how long each list is, once in the life of a folder.
func (e *exporter) count(ctx context.Context) error {
	for _, name := range topLists {
		list := e.folder.state.Lists[name]
		if list.Counted {
			continue
		}
		p := qwetty.Paginate[struct{}](e.client, "/"+name, qwetty.ListParams{Limit: 1})
		if _, err := p.Next(ctx); isClosed(err) {
			continue
		} else if err != nil {
			return err
		}
		_, list.Total = p.Progress()
		list.Counted = true
		if err := e.folder.save(); err != nil {
			return err
		}
	}
	return nil
}

// copyList writes what is left of a walk to the list's file.
func copyList[T any](ctx context.Context, e *exporter, name string, p *qwetty.Paginator[T]) error {
	list := e.folder.state.Lists[name]
	if list.Checkpoint != "" {
		if err := p.Resume(list.Checkpoint); err != nil {
			return err
		}
	}
	if !p.More() {
		return nil // finished in an earlier run
	}
	// A resumed walk may repeat items, so those that are written are skipped.
	written, err := e.folder.ids(name)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, id := range written {
		seen[id] = true
	}
	for p.More() {
		batch, err := p.Next(ctx)
		if err != nil {
			return err
		}
		lines, err := newLines(batch, seen)
		if err != nil {
			return err
		}
		list.Checkpoint, list.Done = p.Checkpoint(), !p.More()
		if err := e.folder.commit(name, lines); err != nil {
			return err
		}
		e.progress.step(&e.folder.state, name)
	}
	return nil
}

func (e *exporter) copyMessages(ctx context.Context) error {
	chatIDs, err := e.folder.ids(chats)
	if err != nil {
		return err
	}
	state := &e.folder.state
	for state.ChatsDone < len(chatIDs) {
		id := chatIDs[state.ChatsDone]
		var err error
		if id != e.skip {
			err = copyList(ctx, e, messages, e.client.Messages.Paginate(id, qwetty.MessageListParams{}))
		}
		switch {
		case id == e.skip, isDeleted(err):
			state.ChatsGone++
		case isClosed(err):
			return fmt.Errorf("the messages of chat %q (-skip goes on without them): %w", id, err)
		case err != nil:
			return fmt.Errorf("the messages of chat %q: %w", id, err)
		}
		// The next commit saves this. Until then the checkpoint says that the chat is done.
		list := state.Lists[messages]
		state.ChatsDone, list.Checkpoint, list.WalkStart = state.ChatsDone+1, "", list.Size
	}
	return e.folder.save()
}
