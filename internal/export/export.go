// Package export copies an organization's lists into a folder of JSON Lines
// files, and refreshes that folder. docs/export.md describes it.
package export

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty"
)

// Demo is the Source of the mock's sample shop.
const Demo = "mock"

// The lists, which are also the names of the files.
const (
	contacts  = "contacts"
	templates = "templates"
	chats     = "chats"
	messages  = "messages"
)

var (
	topLists = []string{contacts, templates, chats}
	allLists = []string{contacts, templates, chats, messages}
)

// Config says where and what to export.
type Config struct {
	Dir string
	// Source names the organization: Demo, or a hash of the key.
	Source string
	// NewKey accepts a folder that was begun with another key.
	NewKey bool
	// Skip is the id of a chat to pass over if its messages cannot be read.
	Skip string
}

type exporter struct {
	client   *qwetty.Client
	folder   *folder
	progress *Progress
	skip     string
	advanced bool // this run has saved a step
}

// Run makes the first copy, refreshes a finished one, or resumes either.
func Run(ctx context.Context, client *qwetty.Client, cfg Config, progress *Progress) error {
	folder, err := openFolder(cfg.Dir, cfg.Source, cfg.NewKey)
	if err != nil {
		return err
	}
	defer folder.close()
	if err := folder.merge(); err != nil { // a killed run may have left lines in the journal
		return err
	}
	e := &exporter{client: client, folder: folder, progress: progress, skip: cfg.Skip}
	err = e.run(ctx)
	if errors.Is(err, qwetty.ErrBudgetSpent) && !e.advanced {
		return errors.New("the request budget was spent before anything could be saved. Run the command with a larger -budget")
	}
	return err
}

func (e *exporter) run(ctx context.Context) error {
	if err := e.readTotals(ctx); err != nil {
		return err
	}
	if !e.folder.Lists[chats].Done {
		e.progress.estimate(e.folder.state)
	}

	// A key that may not read contacts or templates can still export its chats.
	var unread error
	for _, name := range allLists {
		err := e.copyList(ctx, name)
		// Merge after an error too, so that the file has everything that was read.
		if err := e.folder.merge(); err != nil {
			return err
		}
		if isDeniedOrMissing(err) && (name == contacts || name == templates) {
			unread = errors.Join(unread, err)
		} else if err != nil {
			return err
		}
	}

	// The next run is a refresh.
	for _, list := range e.folder.Lists {
		list.Done, list.Read = false, 0
	}
	e.folder.ChatsDone, e.folder.Since = 0, time.Time{}
	if err := e.folder.save(); err != nil {
		return err
	}
	e.progress.summary(e.folder)
	if unread != nil {
		return fmt.Errorf("not every list could be read: %w", unread)
	}
	return nil
}

func isDeniedOrMissing(err error) bool {
	return errors.Is(err, qwetty.ErrForbidden) || errors.Is(err, qwetty.ErrNotFound)
}

// readTotals asks how long each list is, once in the life of a folder.
func (e *exporter) readTotals(ctx context.Context) error {
	for _, name := range topLists {
		list := e.folder.Lists[name]
		if list.Counted {
			continue
		}
		p := qwetty.Paginate[struct{}](e.client, "/"+name, qwetty.ListParams{Limit: 1})
		if _, err := p.Next(ctx); err != nil && !isDeniedOrMissing(err) {
			return err
		}
		_, list.Total = p.Progress()
		list.Counted, e.advanced = true, true
		if err := e.folder.save(); err != nil {
			return err
		}
	}
	return nil
}

// copyList reads the list's feed from the saved cursor to its end, into the journal.
func (e *exporter) copyList(ctx context.Context, name string) error {
	list := e.folder.Lists[name]
	params := qwetty.ChangesParams{Cursor: list.Cursor}
	switch {
	case list.Done:
		return nil
	case name == contacts:
		return copyFeed(ctx, e, name, e.client.Contacts.Changes(params))
	case name == templates:
		return copyFeed(ctx, e, name, e.client.Templates.Changes(params))
	case name == chats:
		return copyFeed(ctx, e, name, e.client.Chats.Changes(params))
	}

	changed := min(e.folder.Lists[chats].Read, e.folder.Lists[chats].Items)
	if !e.folder.Since.IsZero() {
		var err error
		params.Since, changed, err = e.folder.messagesSince()
		if err != nil {
			return err
		}
	}
	feed := e.client.Messages.Changes(params)
	visited, _ := feed.Progress()
	e.progress.estimateMessages(max(changed-visited, 0))
	return copyFeed(ctx, e, name, feed)
}

func copyFeed[T any](ctx context.Context, e *exporter, name string, feed *qwetty.Feed[T]) error {
	list := e.folder.Lists[name]
	for !list.Done {
		// A Next that fails may have passed chats without messages, so its cursor is saved too.
		batch, readErr := feed.Next(ctx)
		cursor, done := feed.Cursor(), !feed.More()
		if err := addToJournal(e.folder, name, batch); err != nil {
			return err
		}
		e.advanced = e.advanced || cursor != list.Cursor
		list.Cursor, list.Done, list.Copied = cursor, done, list.Copied || done
		list.Read += len(batch)
		if err := e.folder.save(); err != nil {
			return err
		}
		if readErr == nil {
			e.progress.step(name, feed.Progress)
			continue
		}
		// Call Skip to learn which chat failed. If the run then stops, the chat is not lost: the saved
		// cursor is from before the skip.
		chatID := feed.Skip()
		if chatID == "" {
			return readErr
		}
		if chatID != e.skip {
			return fmt.Errorf("the messages of chat %q (if it keeps failing, -skip passes over it): %w", chatID, readErr)
		}
		e.progress.printf("Skipped the messages of chat %q: %v", chatID, readErr)
	}
	return nil
}
