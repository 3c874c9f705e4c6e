package mock_test

import (
	"context"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func Example() {
	srv := mock.Start() // in a test: mock.New(t)
	defer srv.Close()
	chat := srv.AddChat(qwetty.Chat{Name: "Customer"})
	srv.Fail(mock.SendMessage, mock.RateLimited(42*time.Second))

	_, err := srv.Client().Messages.Send(context.Background(), chat.ID, qwetty.MessageSendParams{Content: "Hi"})

	fmt.Println("error:", err)
	for _, r := range srv.Requests() {
		fmt.Println(r.Op, r.Status)
	}
	fmt.Println("sent:", len(srv.Sent()))
	// Output:
	// error: <nil>
	// SendMessage 429
	// SendMessage 201
	// sent: 1
}

func ExampleServer_Advance() {
	srv := mock.Start()
	defer srv.Close()
	chat := srv.AddChat(qwetty.Chat{Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	srv.Receive(chat.ID, "Where is my order?")
	srv.Advance(25 * time.Hour)

	_, err := srv.Client().Messages.Send(context.Background(), chat.ID, qwetty.MessageSendParams{Content: "On its way."})
	fmt.Println(err)
	// Output: qwetty: POST /chats/{id}/messages: 400 Bad Request: The customer has not written in the last 24 hours; only a template can be sent (1 attempt)
}
