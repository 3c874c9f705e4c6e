package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

var fullSize = flag.Bool("full", false, "measure at the sizes of docs/performance.md, and with every number of workers")

// A notifier gets one message to a number.
type notifier func(ctx context.Context, c *qwetty.Client, key, phone string, n qwetty.Notification, opts ...qwetty.RequestOption) error

func byNotify(ctx context.Context, c *qwetty.Client, key, phone string, n qwetty.Notification, opts ...qwetty.RequestOption) error {
	_, err := c.Messages.Notify(ctx, key, phone, n, opts...)
	return err
}

// byRecipe is what Notify replaces.
func byRecipe(ctx context.Context, c *qwetty.Client, key, phone string, n qwetty.Notification, opts ...qwetty.RequestOption) error {
	chat, err := c.Chats.FindByPhone(ctx, phone, opts...)
	if err != nil {
		return err
	}
	p := qwetty.MessageSendParams{TemplateID: n.TemplateID}
	if n.Text != "" {
		closes, err := c.Chats.ReplyWindow(ctx, chat.ID, opts...)
		if err != nil {
			return err
		}
		if time.Until(closes) > time.Hour {
			p = qwetty.MessageSendParams{Content: n.Text}
		}
	}
	_, err = c.Messages.SendOnce(ctx, key, chat.ID, p, opts...)
	return err
}

func phoneOf(i int) string { return fmt.Sprintf("62812%07d", i) }

// A phoneShop has chats that were last active in random order. It belongs inside synctest.
type phoneShop struct {
	*mock.Server
	client *qwetty.Client
}

func newPhoneShop(t *testing.T, chats int, searchesNumbers bool) phoneShop {
	opts := []mock.Option{mock.WithoutTimeSkip()}
	if searchesNumbers {
		opts = append(opts, mock.WithPhoneSearch())
	}
	srv := mock.New(t, opts...)
	srv.AddTemplate(qwetty.Template{ID: "t1", Content: "Hello"})
	channel := srv.AddChannel(qwetty.Channel{Type: qwetty.ChannelWhatsApp})
	opened := time.Now().AddDate(-1, 0, 0)
	for i, active := range rand.New(rand.NewPCG(1, 0)).Perm(chats) {
		chat := qwetty.Chat{PlatformID: phoneOf(i), ChannelID: channel.ID, CreatedAt: opened.Add(time.Duration(i) * time.Second)}
		chat.UpdatedAt = opened.AddDate(0, 6, 0).Add(time.Duration(active) * time.Second)
		srv.AddChat(chat)
	}
	return phoneShop{srv, srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger()), qwetty.WithHTTPClient(testkit.Distant(srv.Transport(), 1)))}
}

// campaign sends a template to each number from 8 goroutines. The first are those without a chat.
func (s phoneShop) campaign(t *testing.T, notify notifier, recipients, without int) {
	numbers := make(chan int)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range numbers {
				phone := phoneOf(i)
				if i < without {
					phone = phoneOf(9_000_000 + i)
				}
				err := notify(t.Context(), s.client, "campaign", phone, qwetty.Notification{TemplateID: "t1"}, qwetty.WithLowPriority())
				if errors.Is(err, qwetty.ErrNotFound) != (i < without) || err != nil && i >= without {
					t.Errorf("number %d: %v", i, err)
				}
			}
		})
	}
	for _, i := range rand.New(rand.NewPCG(2, 0)).Perm(recipients) {
		numbers <- i
	}
	close(numbers)
	wg.Wait()
}

var live = qwetty.Notification{Text: "Your order has shipped.", TemplateID: "t1"}

// slowestLive notifies a customer each minute of a campaign, in turn an old one and one whose chat is a second old.
func (s phoneShop) slowestLive(t *testing.T, notify notifier, recipients int) (slowest time.Duration) {
	var wg sync.WaitGroup
	wg.Go(func() { s.campaign(t, notify, recipients, recipients*3/10) })
	for i := range recipients / 100 {
		time.Sleep(time.Minute)
		phone := phoneOf(i * 97)
		if i%2 == 0 {
			phone = phoneOf(8_000_000 + i)
			s.Receive(s.AddChat(qwetty.Chat{PlatformID: phone}).ID, "Hi")
			time.Sleep(time.Second)
		}
		start := time.Now()
		if err := notify(t.Context(), s.client, "order", phone, live); err != nil {
			t.Error(err)
		}
		slowest = max(slowest, time.Since(start))
	}
	wg.Wait()
	return slowest
}

func TestNotifyTable(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	n, large := 300, 5000
	if *fullSize {
		n, large = 3000, 200_000
	}
	campaign := func(without int, searches bool) func(*testing.T, notifier) int {
		return func(t *testing.T, notify notifier) int {
			s := newPhoneShop(t, n, searches)
			s.campaign(t, notify, n, without)
			return len(s.Requests())
		}
	}
	out := table(t, "Work\tThe recipe\tNotify\tGoal")
	for _, c := range []struct {
		name    string
		measure func(*testing.T, notifier) int
		goal    int
	}{
		{"Requests for a campaign; 30% have no chat", campaign(n*3/10, false), n * 8 / 10},
		{"The same; all have one", campaign(0, false), n * 11 / 10},
		{"The same; search matches numbers", campaign(0, true), n * 11 / 10},
		{"Requests for 10 live ones; search matches numbers", func(t *testing.T, notify notifier) int {
			s := newPhoneShop(t, large, true)
			for i := range 10 {
				if err := notify(t.Context(), s.client, "order", phoneOf(i*401), live); err != nil {
					t.Error(err)
				}
			}
			return len(s.Requests())
		}, 30},
		{"Milliseconds for the slowest live one beside a campaign", func(t *testing.T, notify notifier) int {
			return int(newPhoneShop(t, n, false).slowestLive(t, notify, n).Milliseconds())
		}, 10_000},
	} {
		var recipe, got int
		synctest.Test(t, func(t *testing.T) { recipe = c.measure(t, byRecipe) })
		synctest.Test(t, func(t *testing.T) { got = c.measure(t, byNotify) })
		fmt.Fprintf(out, "%s\t%d\t%d\t%d\n", c.name, recipe, got, c.goal)
		if got > c.goal {
			t.Errorf("%s: %d, want at most %d", c.name, got, c.goal)
		}
	}
}
