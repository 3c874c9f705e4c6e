package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/qwettysql"
	"github.com/qwetty-go/qwetty/webhook"
)

// Package webhook tests this on a fake ledger. Here the error comes from a real driver.
func TestTheWebhookStoreLeavesAClosedDatabaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := openDatabase(filepath.Join(t.TempDir(), "shop.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		sqlLedger, err := qwettysql.NewLedger(t.Context(), db.DB, "qwetty_ledger")
		if err != nil {
			t.Fatal(err)
		}
		ledger := &testkit.CountingLedger{Ledger: sqlLedger}
		h, err := webhook.NewHandler("secret", webhook.WithStore(webhook.NewStore(ledger, "shop")), webhook.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		h.OnMessage(func(context.Context, webhook.MessageEvent) error {
			ledger.Operations.Store(0)
			return db.Close()
		})
		if err := h.Replay(t.Context(), qwetty.Message{ID: "m1"}); err != nil {
			t.Errorf("the message that was running got %v, want no error", err)
		}
		if err := h.Replay(t.Context(), qwetty.Message{ID: "m2"}); err == nil {
			t.Error("a later message got no error, want the database's")
		}
		time.Sleep(time.Hour)
		got := ledger.Operations.Load()
		t.Logf("%d operations in an hour", got)
		if got >= 20 {
			t.Errorf("got %d operations in an hour, want under 20", got)
		}
	})
}
