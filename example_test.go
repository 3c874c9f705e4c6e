package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func Example() {
	srv := mock.Start(mock.WithSampleData())
	defer srv.Close()
	c := srv.Client() // in production: qwetty.NewClient()

	ctx := context.Background()
	for chat, err := range c.Chats.All(ctx, qwetty.ListParams{Search: "customer 24"}) {
		if err != nil {
			panic(err)
		}
		msg, err := c.Messages.Send(ctx, chat.ID, qwetty.MessageSendParams{Content: "Your order has shipped."})
		if err != nil {
			panic(err)
		}
		fmt.Println(chat.Name, msg.Status)
	}
	// Output: Customer 240 SENT
}

func ExampleMessageService_Send() {
	srv := mock.Start()
	defer srv.Close()
	chat := srv.AddChat(qwetty.Chat{})
	srv.Fail(mock.SendMessage, mock.LostReply())

	_, err := srv.Client().Messages.Send(context.Background(), chat.ID, qwetty.MessageSendParams{Content: "Hello"})
	switch qwetty.Advise(err).Action {
	case qwetty.ActionDone:
		fmt.Println("sent")
	case qwetty.ActionReview:
		fmt.Println("maybe sent: do not repeat it")
	case qwetty.ActionRetry, qwetty.ActionBlocked:
		fmt.Println("not sent: try again later")
	default:
		fmt.Println("not sent:", err)
	}
	// Output: maybe sent: do not repeat it
}

func ExampleRateLimitError() {
	srv := mock.Start()
	defer srv.Close()
	srv.Fail(mock.ListChats, mock.RateLimited(42*time.Second))

	_, err := srv.Client().Chats.List(context.Background(), qwetty.ListParams{}, qwetty.WithMaxWait(0))
	var limited *qwetty.RateLimitError
	if errors.As(err, &limited) {
		fmt.Println("come back in", limited.RetryAfter)
	}
	// Output: come back in 42s
}

func ExampleQuotaExceededError() {
	srv := mock.Start()
	defer srv.Close()
	srv.SetQuota(0)

	_, err := srv.Client().Chats.List(context.Background(), qwetty.ListParams{})
	var quota *qwetty.QuotaExceededError
	if errors.As(err, &quota) {
		fmt.Println("out of quota, so the job is", qwetty.Advise(err).Action)
	}
	// Output: out of quota, so the job is blocked
}

func ExampleChatService_Changes() {
	srv := mock.Start(mock.WithSampleData())
	defer srv.Close()
	c := srv.Client()

	cursor := "" // keep it in your database
	sync := func() {
		changed := 0
		feed := c.Chats.Changes(qwetty.ChangesParams{Cursor: cursor})
		for feed.More() {
			chats, err := feed.Next(context.Background())
			if err != nil {
				panic(err)
			}
			changed += len(chats) // store them by id, and then the cursor
			cursor = feed.Cursor()
		}
		fmt.Println(changed, "changed")
	}
	srv.Advance(time.Hour)
	sync()
	srv.AddChat(qwetty.Chat{Name: "A new customer"})
	sync()
	// Output:
	// 240 changed
	// 1 changed
}

func ExampleChatService_FindByPhone() {
	srv := mock.Start()
	defer srv.Close()
	srv.AddChat(qwetty.Chat{Name: "A customer", PlatformID: "6281234567890"})

	chat, err := srv.Client().Chats.FindByPhone(context.Background(), "+62 812-3456-7890")
	if err != nil {
		panic(err)
	}
	fmt.Println(chat.Name)
	// Output: A customer
}

func ExamplePaginator_Resume() {
	srv := mock.Start(mock.WithSampleData())
	defer srv.Close()
	c, ctx := srv.Client(), context.Background()

	p := c.Contacts.Paginate(qwetty.ListParams{})
	if _, err := p.Next(ctx); err != nil {
		panic(err)
	}
	saved := p.Checkpoint()

	p = c.Contacts.Paginate(qwetty.ListParams{}) // in another process
	if err := p.Resume(saved); err != nil {
		panic(err)
	}
	for p.More() {
		if _, err := p.Next(ctx); err != nil {
			panic(err)
		}
	}
	fmt.Println(p.Progress())
	// Output: 240 240
}

func ExampleClient_Do() {
	srv := mock.Start()
	defer srv.Close()
	srv.Handle("GET /channels/{id}", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"success":true,"data":{"id":7,"type":"WHATSAPP"}}`)
	}))

	var channel qwetty.Channel
	if err := srv.Client().Do(context.Background(), "GET", "/channels/7", nil, &channel); err != nil {
		panic(err)
	}
	fmt.Println(channel.ID, channel.Type)
	// Output: 7 WHATSAPP
}

func ExamplePaginate() {
	srv := mock.Start(mock.WithSampleData())
	defer srv.Close()

	type named struct {
		Name string `json:"name"`
	}
	p := qwetty.Paginate[named](srv.Client(), "/templates", qwetty.ListParams{Sort: "name", Order: qwetty.OrderAsc})
	for p.More() {
		batch, err := p.Next(context.Background())
		if err != nil {
			panic(err)
		}
		fmt.Println(batch)
	}
	// Output: [{back_in_stock} {order_update} {welcome}]
}
