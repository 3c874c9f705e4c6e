package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func withChats(t *testing.T, n int) (srv *mock.Server, ids []string) {
	srv = mock.New(t)
	for i := range n {
		ids = append(ids, srv.AddChat(qwetty.Chat{Name: fmt.Sprint("Customer ", i*7919%10007)}).ID)
	}
	return srv, ids
}

func idsOf(chats []qwetty.Chat) (ids []string) {
	for _, c := range chats {
		ids = append(ids, c.ID)
	}
	return ids
}

func wantSet(t *testing.T, got []qwetty.Chat, want []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(idsOf(got)))); diff != "" {
		t.Error(diff)
	}
}

// A batchReader is a Paginator or a Feed.
type batchReader[T any] interface {
	More() bool
	Next(context.Context) ([]T, error)
}

func drain[T any](t *testing.T, r batchReader[T]) (items []T) {
	t.Helper()
	for r.More() {
		batch, err := r.Next(t.Context())
		must(t, err)
		items = append(items, batch...)
	}
	return items
}

func TestAListFilledAMomentAgoIsReadOnce(t *testing.T) {
	for n, costs := range map[int][2]int{0: {1, 1}, 99: {1, 1}, 100: {3, 4}, 240: {4, 6}, 1000: {13, 23}} {
		for i, order := range []qwetty.Order{"", qwetty.OrderAsc} {
			requests := costs[i]
			check := func(t *testing.T) {
				srv, ids := withChats(t, n)
				got, err := collect(srv.Client().Chats.All(t.Context(), qwetty.ListParams{Order: order}))
				must(t, err)
				wantSet(t, got, ids)
				if len(srv.Requests()) != requests {
					t.Errorf("%d items: %d requests, want %d", n, len(srv.Requests()), requests)
				}
			}
			check(t)
			synctest.Test(t, check)
		}
	}
}

func TestFiltersAreOnEveryPage(t *testing.T) {
	srv, _ := withChats(t, 30)
	params := qwetty.ListParams{Limit: 10, Search: "customer", Sort: "name", Order: "ASC"}
	seq := srv.Client().Chats.All(t.Context(), params, qwetty.WithQuery("tag", "vip"))
	for range 2 { // each range is a walk of its own
		_, err := collect(seq)
		must(t, err)
	}
	requests := srv.Requests()
	for i := range 10 {
		want := fmt.Sprintf("limit=10&order=asc&page=%d&search=customer&sort=name&tag=vip", i%5+1)
		if i%5 == 4 {
			want = "limit=100&order=asc&page=1&search=customer&sort=id&tag=vip"
		}
		if got := requests[i].Query.Encode(); got != want {
			t.Errorf("request %d: got %s, want %s", i, got, want)
		}
	}
}

func TestAFailedPage(t *testing.T) {
	t.Run("is retried on its own", func(t *testing.T) {
		srv, ids := withChats(t, 250)
		for range 3 {
			srv.Fail(mock.ListChats, mock.Status(503), mock.LostReply(), mock.Slow(time.Hour), mock.RateLimited(time.Second), mock.Pass())
		}
		got, err := collect(srv.Client().Chats.All(t.Context(), qwetty.ListParams{}))
		must(t, err)
		wantSet(t, got, ids)
	})
	t.Run("ends All with its error, once", func(t *testing.T) {
		srv, _ := withChats(t, 400)
		srv.SetQuota(2)
		got, err := collect(srv.Client().Chats.All(t.Context(), qwetty.ListParams{}))
		mustBe[*qwetty.QuotaExceededError](t, err)
		if len(got) != 200 || len(srv.Requests()) != 3 {
			t.Errorf("%d items, %d requests", len(got), len(srv.Requests()))
		}
	})
	t.Run("is what Next tries again", func(t *testing.T) {
		srv, ids := withChats(t, 250)
		srv.Fail(mock.ListChats, mock.Pass(), mock.Status(403))
		p := srv.Client().Chats.Paginate(qwetty.ListParams{})
		first, err := p.Next(t.Context())
		must(t, err)
		_, err = p.Next(t.Context())
		if done, total := p.Progress(); !errors.Is(err, qwetty.ErrForbidden) || done != 100 || total != 250 {
			t.Errorf("%d of %d, error %v", done, total, err)
		}
		wantSet(t, append(first, drain(t, p)...), ids)
	})
}

func TestBreakStopsTheWalk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails on a goroutine that is left
		srv, _ := withChats(t, 250)
		for _, err := range srv.Client().Chats.All(t.Context(), qwetty.ListParams{}) {
			must(t, err)
			break
		}
		time.Sleep(time.Hour)
		if len(srv.Requests()) != 1 {
			t.Errorf("%d requests", len(srv.Requests()))
		}
	})
}

func TestAWalkFromALaterPagePointsToResume(t *testing.T) {
	_, err := collect(always(t, ok).Chats.All(t.Context(), qwetty.ListParams{Page: 2}))
	if err == nil || !strings.Contains(err.Error(), "Resume") {
		t.Errorf("error %v", err)
	}
}

// paged serves literal items. Its edit may bend the page and the limit.
func paged(items []string, meta bool, edit func(page, limit *int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		edit(&page, &limit)
		fmt.Fprintf(w, `{"data":[%s]`, strings.Join(items[min((page-1)*limit, len(items)):min(page*limit, len(items))], ","))
		if meta {
			fmt.Fprintf(w, `,"meta":{"total":%d}`, len(items))
		}
		fmt.Fprint(w, "}")
	}
}

func literals(n int, format string) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprintf(format, i))
	}
	return items
}

func TestOddServers(t *testing.T) {
	for _, meta := range []bool{true, false} {
		bubble(t, fmt.Sprint("page is ignored, meta ", meta), func(t *testing.T) {
			s := always(t, paged(literals(250, `{"id":%d}`), meta, func(page, _ *int) { *page = 1 }))
			got, err := collect(s.Chats.All(t.Context(), qwetty.ListParams{}))
			if !errors.Is(err, qwetty.ErrListUnstable) || !strings.Contains(err.Error(), "ignore the page") || len(got) != 100 || len(s.requests) > 6 {
				t.Errorf("%d items, %d requests, error %v", len(got), len(s.requests), err)
			}
		})
		bubble(t, fmt.Sprint("pages are capped and have nulls, meta ", meta), func(t *testing.T) {
			items := literals(250, `{"id":%d}`)
			items[0], items[29], items[140] = "null", "null", "null"
			s := always(t, paged(items, meta, func(_, limit *int) { *limit = min(*limit, 30) }))
			got, err := collect(s.Chats.All(t.Context(), qwetty.ListParams{}))
			must(t, err)
			wantSet(t, got, slices.DeleteFunc(literals(250, "%d"), func(id string) bool { return id == "0" || id == "29" || id == "140" }))
		})
		bubble(t, fmt.Sprint("items have no id, meta ", meta), func(t *testing.T) {
			want := append([]string{`"twin"`, `"twin"`}, literals(150, `"tag %d"`)...)
			s := always(t, paged(want, meta, func(_, _ *int) {}))
			n := 0
			for p := qwetty.Paginate[string](s.Client, "/tags", qwetty.ListParams{}); p.More(); {
				batch, err := p.Next(t.Context())
				must(t, err)
				n += len(batch)
			}
			if n != len(want) {
				t.Errorf("%d items", n)
			}
		})
	}
}

func TestAChangingListOnTheMock(t *testing.T) {
	for seed, params := range []qwetty.ListParams{{}, {Sort: "createdAt"}, {Sort: "createdAt", Order: qwetty.OrderAsc}, {Sort: "name"}, {Order: qwetty.OrderAsc}} {
		bubble(t, fmt.Sprintf("%+v", params), func(t *testing.T) {
			srv, stable := withChats(t, 700)
			rng := rand.New(rand.NewPCG(uint64(seed), 0))
			srv.OnRequest(func(mock.Request) {
				for range 3 { // the total never changes
					i := rng.IntN(len(stable))
					srv.DeleteChat(stable[i])
					stable = slices.Delete(stable, i, i+1)
					srv.AddChat(qwetty.Chat{Name: fmt.Sprint("Customer ", rng.IntN(10007))})
					srv.Receive(stable[rng.IntN(len(stable))], "Hi")
				}
			})
			got, err := collect(srv.Client().Chats.All(t.Context(), params))
			must(t, err)
			wantSet(t, slices.DeleteFunc(got, func(c qwetty.Chat) bool { return !slices.Contains(stable, c.ID) }), stable)
		})
	}
}

func TestUpdatingEachItemDoesNotUpsetAWalkInAFixedOrder(t *testing.T) {
	for _, params := range []qwetty.ListParams{{Sort: "id"}, {Sort: "createdAt", Order: qwetty.OrderAsc}} {
		srv, ids := withChats(t, 2000)
		srv.Advance(time.Hour)
		var got []qwetty.Chat
		for chat, err := range srv.Client().Chats.All(t.Context(), params) {
			must(t, err)
			got = append(got, chat)
			if len(got) == 50 {
				srv.Receive(ids[1000], "one that is still ahead")
			}
			srv.Receive(chat.ID, "as a send would")
		}
		wantSet(t, got, ids)
		if len(srv.Requests()) > 2*20 {
			t.Errorf("%+v: %d requests", params, len(srv.Requests()))
		}
	}
}

func TestASortThatTheServerIgnoresLosesNothing(t *testing.T) {
	srv, ids := withChats(t, 600)
	c := srv.Client(qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		switch len(srv.Requests()) {
		case 1:
			srv.Receive(ids[590], "Hi")
			srv.AddChat(qwetty.Chat{ID: "new"})
		case 6:
			// An unread chat moves up, and a page of read ones buries it. They
			// keep their order, so only their updatedAt shows that they moved.
			for _, id := range slices.Concat(ids[:1], ids[480:]) {
				srv.Receive(id, "Hi")
			}
			srv.DeleteChat(ids[1])
			srv.AddChat(qwetty.Chat{ID: "newer"})
		}
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "sort=id", "", 1)
		return srv.Transport().RoundTrip(r)
	})}))
	got, err := collect(c.Chats.All(t.Context(), qwetty.ListParams{Sort: "id"}))
	if err != nil || !slices.Contains(idsOf(got), ids[0]) {
		t.Errorf("the chat that moved is not among the %d, error %v", len(got), err)
	}
}

func TestMessagesStayNewestFirstWhileMoreArrive(t *testing.T) {
	srv, chats := withChats(t, 1)
	var want []qwetty.Message
	for range 450 {
		want = append(want, srv.Receive(chats[0], "old"))
	}
	slices.Reverse(want)
	srv.OnRequest(func(mock.Request) {
		for i := 0; i < 30 && len(srv.Requests()) > 1; i++ {
			srv.Receive(chats[0], "new")
		}
	})
	got, err := collect(srv.Client().Messages.All(t.Context(), chats[0], qwetty.MessageListParams{}))
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestResume(t *testing.T) {
	srv, ids := withChats(t, 450)
	c := srv.Client()
	p := c.Chats.Paginate(qwetty.ListParams{})
	first, err := p.Next(t.Context())
	must(t, err)
	checkpoint := p.Checkpoint()

	for _, saved := range []string{checkpoint, checkpoint + "\r\n", "\ufeff " + checkpoint + "\n\n"} {
		p := c.Chats.Paginate(qwetty.ListParams{Limit: 50})
		must(t, p.Resume(saved))
		if done, total := p.Progress(); done != 100 || total != 450 {
			t.Errorf("%d of %d", done, total)
		}
		wantSet(t, drain(t, p), ids) // the first page comes again

		again := c.Chats.Paginate(qwetty.ListParams{})
		must(t, again.Resume(p.Checkpoint()))
		if again.More() {
			t.Error("a finished walk goes on")
		}
	}
	for want, errs := range map[string][]error{
		"damaged": {p.Resume(""), p.Resume("page=3"), p.Resume(checkpoint[:len(checkpoint)-9])},
		"newer":   {p.Resume("qw4.AAAA")},
		"another list": {
			c.Contacts.Paginate(qwetty.ListParams{}).Resume(checkpoint),
			c.Chats.Paginate(qwetty.ListParams{Search: "a"}).Resume(checkpoint),
			c.Chats.Paginate(qwetty.ListParams{Order: qwetty.OrderAsc}).Resume(checkpoint),
			c.Chats.Paginate(qwetty.ListParams{}, qwetty.WithQuery("tag", "a")).Resume(checkpoint),
			c.Messages.Paginate("a", qwetty.MessageListParams{}).Resume(c.Messages.Paginate("b", qwetty.MessageListParams{}).Checkpoint()),
		},
	} {
		for _, err := range errs {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q: %v", want, err)
			}
		}
	}
	wantSet(t, append(drain(t, p), first...), ids) // the refusals left it alone
}

func fallingIDs() (items []string) {
	for i := 1000; i > 0; i-- {
		items = append(items, fmt.Sprintf(`{"id":"%d","createdAt":%d,"updatedAt":%[2]d}`, i, 1_700_000_000+i))
	}
	return items
}

func TestAWalkAsksForTheOrderOfIDsOnlyIfItMay(t *testing.T) {
	for name, c := range map[string]struct {
		opts         []qwetty.RequestOption
		status       int // of a request with sort=id
		wantSortByID bool
	}{
		"by default":              {nil, http.StatusOK, true},
		"refused with 400":        {nil, http.StatusBadRequest, true},
		"refused with 422":        {nil, http.StatusUnprocessableEntity, true},
		"failing with 500":        {nil, http.StatusInternalServerError, true},
		"WithQuery sets an order": {[]qwetty.RequestOption{qwetty.WithQuery("sort", "name")}, http.StatusOK, false},
	} {
		bubble(t, name, func(t *testing.T) {
			items, sortedByID := fallingIDs(), false
			s := always(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Get("page") == "3" && len(items) == 1000 {
					items = items[1:]
				}
				if r.URL.Query().Get("sort") == "id" {
					sortedByID = true
					w.WriteHeader(c.status)
				}
				paged(items, true, func(_, _ *int) {})(w, r)
			})
			got, err := collect(s.Chats.All(t.Context(), qwetty.ListParams{}, c.opts...))
			if err != nil || len(got) != 1000 || sortedByID != c.wantSortByID {
				t.Errorf("got %d items, error %v and sort=id %t; want 1000, nil and %t", len(got), err, sortedByID, c.wantSortByID)
			}
		})
	}
}

func TestUnstableTiesOnTheMock(t *testing.T) {
	srv := mock.New(t, mock.WithUnstableTies())
	imported := time.Now().Add(-time.Hour)
	var ids []string
	for range 1500 {
		ids = append(ids, srv.AddChat(qwetty.Chat{CreatedAt: imported, UpdatedAt: imported}).ID)
	}
	got, err := collect(srv.Client().Chats.All(t.Context(), qwetty.ListParams{}))
	must(t, err)
	wantSet(t, got, ids)
	if n := len(srv.Requests()); n > 3*16 {
		t.Errorf("%d requests, want at most %d", n, 3*16)
	}
}
