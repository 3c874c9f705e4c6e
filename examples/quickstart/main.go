// Quickstart is a tour of the SDK. Without QWETTY_API_KEY it runs against the
// bundled mock. With a key it reads from the real API, and sends nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	showWaits := qwetty.WithHooks(qwetty.Hooks{
		OnWait: func(_ context.Context, w qwetty.Wait) {
			fmt.Fprintf(out, "  waiting %v (%s)", w.Duration.Round(time.Millisecond), w.Reason)
			if w.Err != nil {
				fmt.Fprintf(out, " after %v", w.Err)
			}
			fmt.Fprintln(out)
		},
	})

	if os.Getenv("QWETTY_API_KEY") != "" {
		fmt.Fprintln(out, "QWETTY_API_KEY is set: reading from the API. Nothing is sent to any customer.")
		c, err := qwetty.NewClient(showWaits)
		if err != nil {
			return err
		}
		_, err = listChats(ctx, out, c)
		return err
	}

	fmt.Fprintln(out, "No QWETTY_API_KEY: using the bundled mock with a sample shop. Its waits take no real time.")
	srv := mock.Start(mock.WithSampleData())
	defer srv.Close()
	// A real service keeps the ledger in a database: see qwettysql and qwettyredis.
	c := srv.Client(showWaits, qwetty.WithLedger(qwetty.NewMemoryLedger()))

	// Page 2 meets a 503 and page 3 a 429. The crawl gets through both.
	srv.Fail(mock.ListChats, mock.Pass(), mock.Status(503), mock.Pass(), mock.RateLimited(42*time.Second))
	chats, err := listChats(ctx, out, c)
	if err != nil {
		return err
	}

	fmt.Fprintln(out, "\nSending a message that meets two 503s")
	srv.Fail(mock.SendMessage, mock.Status(503), mock.Status(503))
	msg, err := c.Messages.SendOnce(ctx, "order-1001-shipped", chats[0].ID, qwetty.MessageSendParams{Content: "Your order has shipped."})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "  to %s: %q is %s\n  messages that arrived: %d\n", chats[0].Name, msg.Text, msg.Status, len(srv.Sent()))

	fmt.Fprintln(out, "\nRunning out of the monthly quota")
	srv.SetQuota(0)
	_, err = c.Contacts.List(ctx, qwetty.ListParams{})
	if err == nil {
		return errors.New("the call worked, although the quota is used up")
	}
	var quota *qwetty.QuotaExceededError
	if !errors.As(err, &quota) {
		return err
	}
	fmt.Fprintf(out, "  %v\n  the advice: %s\n", err, qwetty.Advise(err).Action)
	return nil
}

// listChats stops after three batches: a real inbox may hold a day's requests.
func listChats(ctx context.Context, out io.Writer, c *qwetty.Client) ([]qwetty.Chat, error) {
	fmt.Fprintln(out, "\nCrawling the chats")
	var chats []qwetty.Chat
	p := c.Chats.Paginate(qwetty.ListParams{})
	for page := 1; page <= 3 && p.More(); page++ {
		batch, err := p.Next(ctx)
		if err != nil {
			return nil, err
		}
		chats = append(chats, batch...)
		done, total := p.Progress()
		fmt.Fprintf(out, "  page %d: %d of %d chats\n", page, done, total)
	}
	return chats, nil
}
