// Service is the backend of a small shop. It tells customers about their orders
// and answers what they write, with one message for each order and each question.
// One database holds its job queue (River) and the SDK's ledger, through which
// replicas share the sent keys, the rate limit and the handled webhook events.
//
// Without QWETTY_API_KEY it runs on the mock. With a key it sends real messages,
// and needs QWETTY_WEBHOOK_SECRET and a template named order_update.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

var (
	ordersAddr  = flag.String("orders", "127.0.0.1:8081", "the `address` for POST /orders, which must stay private")
	webhookAddr = flag.String("webhook", "127.0.0.1:8082", "the `address` for POST /webhook, which Qwetty must reach")
	dbName      = flag.String("db", "", "a SQLite `file`, by default shop.db, or a postgres:// URL")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run(opts ...qwetty.Option) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	name, secret := cmp.Or(*dbName, "shop.db"), os.Getenv("QWETTY_WEBHOOK_SECRET")
	var demo *mock.Server
	if os.Getenv("QWETTY_API_KEY") == "" {
		if *dbName != "" {
			return errors.New("-db needs QWETTY_API_KEY: on the mock, the jobs in it would be lost")
		}
		demo = mock.Start(mock.WithSampleData(), mock.WithoutTimeSkip())
		name, secret, opts = filepath.Join(os.TempDir(), "qwetty-shop-"+rand.Text()), "demo", demo.Options()
		defer os.Remove(name)
	}
	db, err := openDatabase(name)
	if err != nil {
		return err
	}
	defer db.Close()
	s, err := startShop(ctx, db, secret, slog.Default(), opts...)
	if err != nil {
		return err
	}
	if demo != nil {
		slog.Info("No QWETTY_API_KEY: running on the mock, where +62 000 0000 0240 now writes")
		demo.SetWebhook(s.webhook, secret)
		demo.Receive("chat_000240", "Where is my order?")
	}

	failed := make(chan error, 2)
	orders := listen(*ordersAddr, "/orders", http.HandlerFunc(s.serveOrder), failed)
	webhook := listen(*webhookAddr, "/webhook", s.webhook, failed)
	select {
	case <-ctx.Done():
		return shutDown(s, orders, webhook)
	case listenErr := <-failed:
		if err := shutDown(s, orders, webhook); err != nil {
			slog.Error("the shutdown failed", "error", err)
		}
		return listenErr
	}
}

// shutDown lets the sends in flight finish. The webhook closes last, because Qwetty may not repeat a delivery.
func shutDown(s *shop, orders, webhook *http.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), 35*time.Second)
	defer cancel()
	if err := s.client.Shutdown(ctx); err != nil {
		return err
	}
	if err := s.jobs.Stop(ctx); err != nil {
		return err
	}
	if err := orders.Shutdown(ctx); err != nil {
		return err
	}
	return webhook.Shutdown(ctx)
}

func listen(addr, path string, h http.Handler, failed chan<- error) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("POST "+path, h)
	srv := &http.Server{Addr: addr, Handler: mux, ReadTimeout: 10 * time.Second}
	srv.BaseContext = func(l net.Listener) context.Context {
		slog.Info("listening at http://" + l.Addr().String() + path)
		return context.Background()
	}
	go func() { failed <- srv.ListenAndServe() }()
	return srv
}
