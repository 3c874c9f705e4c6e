package qwetty_test

import (
	"context"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// A tenantLedger gives one tenant its own part of a ledger. The prefix must never change.
type tenantLedger struct {
	qwetty.Ledger
	prefix string
}

func (l tenantLedger) Get(ctx context.Context, key string) ([]byte, error) {
	return l.Ledger.Get(ctx, l.prefix+key)
}

func (l tenantLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	return l.Ledger.Swap(ctx, l.prefix+key, old, next, keep)
}

// Each tenant has its own client, and with a prefix also its own low-priority budget.
func ExampleLedger_tenants() {
	ctx := context.Background()
	shared := qwetty.NewMemoryLedger()
	for _, tenant := range []string{"bakery", "florist"} {
		srv := mock.Start()
		chat := srv.AddChat(qwetty.Chat{})
		c := srv.Client(qwetty.WithLedger(tenantLedger{shared, tenant + ":"}), qwetty.WithLowPriorityBudget(1000))

		_, err := c.Messages.SendOnce(ctx, "spring-sale", chat.ID, qwetty.MessageSendParams{Content: "Our sale has begun."}, qwetty.WithLowPriority())
		if err != nil {
			panic(err)
		}
		left, err := c.LowPriorityBudgetLeft(ctx)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s: %d sent, %d requests left\n", tenant, len(srv.Sent()), left)
		srv.Close()
	}
	// Output:
	// bakery: 1 sent, 999 requests left
	// florist: 1 sent, 999 requests left
}
