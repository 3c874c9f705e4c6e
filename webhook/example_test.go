package webhook_test

import (
	"context"
	"fmt"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/webhook"
)

func Example() {
	srv := mock.Start()
	defer srv.Close()
	c := srv.Client()

	h, err := webhook.NewHandler("the secret")
	if err != nil {
		panic(err)
	}
	h.OnMessage(func(ctx context.Context, e webhook.MessageEvent) error {
		if e.Message.Direction() != qwetty.DirectionInbound {
			return nil // or the bot would answer itself
		}
		// A real service would queue a job here, as a send can take longer than Qwetty waits.
		_, err := c.Messages.Send(ctx, e.Message.ChatID, qwetty.MessageSendParams{Content: "You wrote: " + e.Message.Text})
		return err
	})

	srv.SetWebhook(h, "the secret") // in production: http.Handle("POST /webhook", h)
	srv.Receive(srv.AddChat(qwetty.Chat{}).ID, "Hello")
	srv.Redeliver()
	for _, sent := range srv.Sent() {
		fmt.Println(sent.Content)
	}
	// Output: You wrote: Hello
}
