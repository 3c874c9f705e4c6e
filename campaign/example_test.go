package campaign_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
	"github.com/qwetty-go/qwetty/mock"
)

func Example() {
	ctx := context.Background()
	srv := mock.Start(mock.WithSampleData())
	defer srv.Close()
	client := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger())) // in production, a ledger in your database

	recipients, err := campaign.ReadCSV(strings.NewReader(`phone,name
+62 000 0000 0003,Sari
+62 000 0000 0006,José
6200000000003,Sari again
+62 000 0000 0009,
+62 812 3456 7890,Budi
`))
	if err != nil {
		log.Panic(err)
	}
	c, err := campaign.New(ctx, client, campaign.Config{Key: "spring-sale", Template: "welcome"}, recipients)
	if err != nil {
		log.Panic(err)
	}
	plan, err := c.Plan(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%d to send, %d without a chat\n", plan.ToSend, plan.NoChat)

	for result, err := range c.Run(ctx) {
		if err != nil {
			log.Panic(err) // run it again to go on
		}
		fmt.Printf("line %d: %s\n", result.Line, result.Status)
	}
	// Unordered output:
	// 2 to send, 1 without a chat
	// line 2: sent
	// line 3: sent
	// line 4: repeat
	// line 5: invalid
	// line 6: no chat
}
