package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func ExampleMessageService_Notify() {
	srv := mock.Start()
	defer srv.Close()
	srv.AddTemplate(qwetty.Template{ID: "shipped", Content: "Order {{order}} has shipped."})
	chat := srv.AddChat(qwetty.Chat{PlatformID: "6281234567890", Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	srv.Receive(chat.ID, "Where is my order?") // this opens the 24 hours for free text

	// In production the ledger is in your database: see package qwettysql.
	c := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger()), qwetty.WithCountryCode("62"))
	notice := qwetty.Notification{
		Text:       "Good news: order 1001 is on its way.",
		TemplateID: "shipped",
		Variables:  map[string]string{"order": "1001"},
	}
	for range 2 { // a job may run twice
		if _, err := c.Messages.Notify(context.Background(), "shipped-1001", "0812 3456 7890", notice); err != nil {
			panic(err)
		}
	}
	for _, sent := range srv.Sent() {
		fmt.Println(sent.Content)
	}
	// Output: Good news: order 1001 is on its way.
}

func ExampleMessageService_SendOnce() {
	srv := mock.Start()
	defer srv.Close()
	chat := srv.AddChat(qwetty.Chat{})
	srv.Fail(mock.SendMessage, mock.LostReply()) // the message arrives, but the client does not hear so

	c := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger()))
	m, err := c.Messages.SendOnce(context.Background(), "answer-to-42", chat.ID, qwetty.MessageSendParams{Content: "We are open until six."})
	if err != nil {
		panic(err)
	}
	fmt.Println(m.Text)
	fmt.Println("messages sent:", len(srv.Sent()))
	// Output:
	// We are open until six.
	// messages sent: 1
}

func ExampleMessageService_Notified() {
	srv := mock.Start()
	defer srv.Close()
	srv.AddTemplate(qwetty.Template{ID: "offer", Content: "Our spring sale has begun."})
	srv.AddChat(qwetty.Chat{PlatformID: "6281234567890"})
	c := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger()))
	ctx := context.Background()
	const key, phone = "spring-sale", "+62 812 3456 7890"

	if _, err := c.Messages.Notified(ctx, key, phone); errors.Is(err, qwetty.ErrNotSent) {
		fmt.Println("not sent yet")
	}
	if _, err := c.Messages.Notify(ctx, key, phone, qwetty.Notification{TemplateID: "offer"}); err != nil {
		panic(err)
	}
	sent, err := c.Messages.Notified(ctx, key, phone)
	if err != nil {
		panic(err)
	}
	srv.SetStatus(sent.ID, qwetty.StatusRead)
	m, err := c.Messages.Get(ctx, sent.ChatID, sent.ID)
	if err != nil {
		panic(err)
	}
	fmt.Println(m.Status)
	// Output:
	// not sent yet
	// READ
}

func ExampleAdvise() {
	srv := mock.Start()
	defer srv.Close()
	chat := srv.AddChat(qwetty.Chat{})
	srv.Fail(mock.SendMessage, mock.RateLimited(5*time.Minute)) // too long for one call to wait
	c := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger()))

	for range 3 { // a job queue would run the job again
		_, err := c.Messages.SendOnce(context.Background(), "welcome", chat.ID, qwetty.MessageSendParams{Content: "Welcome!"})
		advice := qwetty.Advise(err)
		if advice.Action != qwetty.ActionRetry {
			fmt.Println(advice.Action)
			break
		}
		fmt.Println("retry in", advice.After)
		srv.Advance(advice.After)
	}
	// Output:
	// retry in 5m0s
	// done
}
