package ledger

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func TestTheSavedIndexOutlivesItsProcesses(t *testing.T) {
	const chats = 2000 // which take two chunks
	phoneOf := func(i int) string { return fmt.Sprintf("62812%07d", i) }
	onEveryBackend(t, func(t *testing.T, newStorage backend) {
		srv, connect := mock.New(t, mock.WithoutRateLimit()), newStorage(t)
		opened := srv.Now().AddDate(-1, 0, 0)
		for i, active := range rand.New(rand.NewPCG(1, 0)).Perm(chats) {
			srv.AddChat(qwetty.Chat{PlatformID: phoneOf(i), CreatedAt: opened.Add(-time.Duration(i) * time.Second), UpdatedAt: opened.Add(time.Duration(active) * time.Minute)})
		}
		var log testkit.Buffer
		find := func(l qwetty.Ledger, i int, opts ...qwetty.Option) error {
			_, err := srv.Client(append(opts, qwetty.WithLedger(l), qwetty.WithLogger(log.Logger()))...).Chats.FindByPhone(t.Context(), phoneOf(i))
			return err
		}

		if err := find(connect(t), chats, qwetty.WithRequestBudget(10)); !errors.Is(err, qwetty.ErrBudgetSpent) {
			t.Fatalf("the first process: got %v, want it to stop in the middle", err)
		}
		var wg sync.WaitGroup
		for range 3 { // while the limit has room, they all crawl and save
			l := connect(t)
			wg.Go(func() {
				if err := find(l, chats); !errors.Is(err, qwetty.ErrNotFound) {
					t.Errorf("a replica got %v, want ErrNotFound", err)
				}
			})
		}
		wg.Wait()
		crawl := len(srv.Requests())
		for i := range 5 {
			if err := find(connect(t), i*401); err != nil {
				t.Error(err)
			}
		}
		if after := len(srv.Requests()) - crawl; crawl > 10+3*20 || after > 5*3 || strings.Contains(log.String(), "ledger failed") {
			t.Errorf("%d requests for the crawl and %d for 5 new processes, want at most 70 and 15, and no warning", crawl, after)
		}
	})
}
