// Service is the backend of a small shop. It tells customers about their orders
// and answers what they write, with one message for each order and each question.
//
//	go run ./examples/service
//
// Without QWETTY_API_KEY it runs on the mock. With a key it also needs
// QWETTY_WEBHOOK_SECRET and a template named order_update, and it sends real
// messages.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// shutdownGrace is how long queued messages have to go out at the end.
const shutdownGrace = 20 * time.Second

func main() {
	// Two addresses, as Qwetty must reach the webhook, and only the shop the orders.
	ordersAddr := flag.String("orders", "127.0.0.1:8081", "the private `address` for POST /orders")
	webhookAddr := flag.String("webhook", "127.0.0.1:8082", "the `address` for Qwetty's deliveries")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, slog.Default(), *ordersAddr, *webhookAddr)
	stop()
	if err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func run(ctx context.Context, log *slog.Logger, ordersAddr, webhookAddr string) (err error) {
	opts, secret := []qwetty.Option{qwetty.WithLogger(log)}, os.Getenv("QWETTY_WEBHOOK_SECRET")
	var demo *mock.Server
	if os.Getenv("QWETTY_API_KEY") == "" {
		demo, secret = mock.Start(mock.WithSampleData(), mock.WithoutTimeSkip()), "demo"
		defer demo.Close()
		opts = append(demo.Options(), opts...)
	}
	client, err := qwetty.NewClient(opts...)
	if err != nil {
		return err
	}
	shop, err := newShop(ctx, client, secret, log)
	if err != nil {
		return err
	}

	// First the servers stop taking work, then the outbox finishes what it has.
	var servers []*http.Server
	defer func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		for _, srv := range servers {
			err = errors.Join(err, srv.Shutdown(grace))
		}
		err = errors.Join(err, shop.outbox.close(grace))
	}()
	failed := make(chan error, 2)
	for _, site := range []struct {
		name, addr string
		handler    http.Handler
	}{{"orders", ordersAddr, http.HandlerFunc(shop.serveOrder)}, {"webhook", webhookAddr, shop.webhook}} {
		listener, err := net.Listen("tcp", site.addr)
		if err != nil {
			return err
		}
		mux := http.NewServeMux()
		mux.Handle("POST /"+site.name, site.handler)
		srv := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}
		servers = append(servers, srv)
		go func() { failed <- srv.Serve(listener) }()
		log.Info("listening", site.name, "http://"+listener.Addr().String()+"/"+site.name)
	}

	if demo != nil {
		log.Info(`No QWETTY_API_KEY: running on the mock, where a customer now writes. Post an order: {"id":"1001","chatId":"chat_000240","status":"shipped"}`)
		demo.SetWebhook(shop.webhook, secret)
		demo.Receive("chat_000240", "Where is my order?")
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}
