package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

var cached = qwetty.WithCache(time.Minute)

func TestCacheServesOnlyGetsAndTheTemplateList(t *testing.T) {
	srv := mock.New(t, mock.WithSampleData())
	c, ctx := srv.Client(cached), t.Context()
	const chat = "chat_000001"
	for i, call := range []struct {
		do       func() (any, error)
		requests int
	}{
		{func() (any, error) { return c.Chats.Get(ctx, chat) }, 1},
		{func() (any, error) { return c.Chats.Get(ctx, chat, qwetty.WithHeader("X", "1")) }, 1},
		{func() (any, error) { return c.Contacts.Get(ctx, "contact_000001") }, 1},
		{func() (any, error) { return c.Templates.Get(ctx, "template_000001") }, 1},
		{func() (any, error) { return c.Templates.List(ctx, qwetty.ListParams{}) }, 1},
		{func() (any, error) { return c.Templates.List(ctx, qwetty.ListParams{Search: "order"}) }, 1},
		{func() (any, error) { return collect(c.Templates.All(ctx, qwetty.ListParams{})) }, 2},
		{func() (any, error) { return c.Chats.List(ctx, qwetty.ListParams{}) }, 2},
		{func() (any, error) { return c.Messages.List(ctx, chat, qwetty.MessageListParams{}) }, 2},
		{func() (any, error) { return nil, c.Do(ctx, "GET", "/chats/"+chat, nil, nil) }, 2},
	} {
		before := len(srv.Requests())
		for range 2 {
			_, err := call.do()
			must(t, err)
		}
		if got := len(srv.Requests()) - before; got != call.requests {
			t.Errorf("call %d, made twice: %d requests, want %d", i, got, call.requests)
		}
	}
}

func TestCache(t *testing.T) {
	bubble(t, "expires, and gives each caller a copy", func(t *testing.T) {
		s := data(t, `{"id":"c1","contact":{"name":"A"},"x":1}`, cached)
		for _, age := range []time.Duration{0, 59 * time.Second, time.Second} {
			time.Sleep(age)
			var resp qwetty.Response
			chat, err := s.Chats.Get(t.Context(), "c1", qwetty.WithResponse(&resp))
			must(t, err)
			if chat.Contact.Name != "A" || string(chat.Extra["x"]) != "1" {
				t.Errorf("after %v more: got %+v, want the contact A and x=1, as the server sent them", age, chat)
			}
			chat.Contact.Name, chat.Extra["x"][0], resp.Body[0] = "B", '2', '!'
		}
		s.wantRequests(t, 2)
	})
	bubble(t, "keeps no error", func(t *testing.T) {
		s := play(t, then(respond(404, ""), respond(200, "Sign in"), ok), cached)
		_, _ = s.get(t.Context()), s.get(t.Context())
		must(t, s.get(t.Context()))
	})
	for status, want := range map[int]error{200: nil, 404: qwetty.ErrNotFound} {
		bubble(t, fmt.Sprint("calls in flight share a ", status), func(t *testing.T) {
			s := always(t, slow(time.Second, respond(status, okChat)), cached)
			var wg sync.WaitGroup
			for range 50 {
				wg.Go(func() {
					if err := s.get(t.Context()); !errors.Is(err, want) {
						t.Errorf("got the error %v, want %v", err, want)
					}
				})
			}
			wg.Wait()
			s.wantRequests(t, 1)
		})
	}
	bubble(t, "each caller gets an error of its own", func(t *testing.T) {
		s := always(t, slow(time.Second, respond(422, `{"message":"no","errors":{"a":["b"]}}`)), cached)
		errs := make([]error, 3)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = s.get(t.Context()) })
		}
		wg.Wait()
		s.wantRequests(t, 1)
		for i, err := range errs {
			api := as[*qwetty.APIError](t, err)
			if api.Message != "no" || api.Fields["a"][0] != "b" || api.Body[0] != '{' {
				t.Errorf("caller %d: got %#v, want the server's error without another caller's changes", i, api)
			}
			api.Message, api.Fields["a"][0], api.Body[0] = "changed", "changed", '!'
		}
	})
	bubble(t, "one caller's deadline is its own", func(t *testing.T) {
		s := always(t, slow(time.Second, ok), cached)
		var wg sync.WaitGroup
		for _, timeout := range []time.Duration{500 * ms, 100 * ms, time.Hour} {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				if err := s.get(ctx); errors.Is(err, context.DeadlineExceeded) == (timeout == time.Hour) {
					t.Errorf("timeout of %v: got the error %v, want DeadlineExceeded: %t", timeout, err, timeout != time.Hour)
				}
			})
			time.Sleep(ms)
		}
		wg.Wait()
	})
	bubble(t, "one caller's options are its own", func(t *testing.T) {
		s := always(t, slow(time.Second, ok), cached)
		var wg sync.WaitGroup
		inOrder(&wg, func() { _ = s.get(t.Context(), qwetty.WithMaxAttempts(1), qwetty.WithAttemptTimeout(ms)) })
		must(t, s.get(t.Context()))
		wg.Wait()

		s = play(t, then(respond(429, limitBody), ok), cached)
		inOrder(&wg, func() { _ = s.get(t.Context()) })
		mustBe[*qwetty.RateLimitError](t, s.get(t.Context(), qwetty.WithMaxWait(0)))
		wg.Wait()
		must(t, s.get(t.Context(), qwetty.WithMaxWait(0)))
		s.wantRequests(t, 2)
	})
	bubble(t, "a write drops what it touches, even in flight", func(t *testing.T) {
		s := play(t, then(slow(time.Second, ok), ok), cached)
		go func() { _ = s.get(t.Context()) }()
		time.Sleep(ms)
		must(t, s.send(t.Context()))
		time.Sleep(time.Second)
		must(t, s.get(t.Context()))
		must(t, s.Do(t.Context(), "PATCH", "/chats/c", nil, nil))
		must(t, s.get(t.Context()))
		s.wantRequests(t, 4)
	})
	for name, c := range map[string]struct{ ids, padding int }{"entries": {1001, 0}, "bytes": {17, 1 << 20}} {
		t.Run("is bounded in "+name, func(t *testing.T) {
			s := always(t, respond(200, okChat+strings.Repeat(" ", c.padding)), cached, qwetty.WithoutRateLimit())
			for i := range c.ids + 1 {
				_, err := s.Chats.Get(t.Context(), strconv.Itoa(i%c.ids))
				must(t, err)
			}
			s.wantRequests(t, c.ids+1)
		})
	}
}
