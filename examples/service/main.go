// Service is the backend of a small shop. It tells customers about their orders
// and answers what they write, with one message for each order and each question.
//
//	go run ./examples/service
//
// Without QWETTY_API_KEY it runs on the mock. With a key it sends real messages,
// and needs -db, QWETTY_WEBHOOK_SECRET and a template named order_update.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	_ "modernc.org/sqlite"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

var (
	// Two addresses, because Qwetty must reach the webhook, and the orders are private.
	ordersAddr  = flag.String("orders", "127.0.0.1:8081", "the private `address` for POST /orders")
	webhookAddr = flag.String("webhook", "127.0.0.1:8082", "the `address` for POST /webhook")
	dbPath      = flag.String("db", "", "the SQLite `file` for the ledger and the queue")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	path, secret := *dbPath, os.Getenv("QWETTY_WEBHOOK_SECRET")
	isDemo := os.Getenv("QWETTY_API_KEY") == ""
	if isDemo != (path == "") {
		return errors.New("set both QWETTY_API_KEY and -db, or neither for a demo on the mock")
	}
	var demo *mock.Server
	var opts []qwetty.Option
	if isDemo {
		dir, err := os.MkdirTemp("", "qwetty-shop-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		demo = mock.Start(mock.WithSampleData(), mock.WithoutTimeSkip())
		defer demo.Close()
		path, secret, opts = filepath.Join(dir, "shop.db"), "demo", demo.Options()
	}

	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)")
	if err != nil {
		return err
	}
	defer db.Close()
	s, err := newShop(ctx, db, secret, slog.Default(), opts...)
	if err != nil {
		return err
	}
	if isDemo {
		slog.Info("No QWETTY_API_KEY: running on the mock, where +62 000 0000 0240 now writes")
		demo.SetWebhook(s.webhook, secret)
		demo.Receive("chat_000240", "Where is my order?")
	}
	return serve(ctx, s)
}

// serve runs the shop until ctx ends or a server fails.
func serve(ctx context.Context, s *shop) (err error) {
	failed := make(chan error, 2)
	start := func(addr, path string, h http.Handler) *http.Server {
		mux := http.NewServeMux()
		mux.Handle("POST "+path, h)
		srv := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			failed <- err
			return srv
		}
		slog.Info("listening at http://" + listener.Addr().String() + path)
		go func() { failed <- srv.Serve(listener) }()
		return srv
	}
	orders := start(*ordersAddr, "/orders", http.HandlerFunc(s.serveOrder))
	webhook := start(*webhookAddr, "/webhook", s.webhook)
	select {
	case <-ctx.Done():
	case err = <-failed:
	}

	// The webhook closes last, because Qwetty may not repeat a delivery.
	grace, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	return errors.Join(err, s.shutdown(grace), orders.Shutdown(grace), webhook.Shutdown(grace))
}
