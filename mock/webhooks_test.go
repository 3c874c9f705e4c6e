package mock_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/webhook"
)

func TestADeliveryFailsAfter5Seconds(t *testing.T) {
	waitFor429 := func(ctx context.Context, srv *mock.Server, d time.Duration) {
		srv.Fail(mock.ListChats, mock.RateLimited(d))
		_, _ = srv.Client().Chats.List(ctx, qwetty.ListParams{}) // only its time matters
	}
	for name, spend := range map[string]func(context.Context, *mock.Server, time.Duration){
		"a sleep":                      func(_ context.Context, _ *mock.Server, d time.Duration) { time.Sleep(d) },
		"Advance":                      func(_ context.Context, srv *mock.Server, d time.Duration) { srv.Advance(d) },
		"a retry":                      waitFor429,
		"a retry with another context": func(_ context.Context, srv *mock.Server, d time.Duration) { waitFor429(context.Background(), srv, d) },
	} {
		for d, want := range map[time.Duration]int{3 * time.Second: 200, 6 * time.Second: 0} {
			synctest.Test(t, func(t *testing.T) {
				srv := mock.New(t)
				srv.SetWebhook(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { spend(r.Context(), srv, d) }), "secret")
				srv.Receive(srv.AddChat(qwetty.Chat{}).ID, "Hi")
				if got := srv.Deliveries()[0].Status; got != want {
					t.Errorf("%s of %v: got status %d, want %d", name, d, got, want)
				}
			})
		}
	}
}

func TestTheWaitsOfOtherCallsDoNotFailADelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t)
		srv.SetWebhook(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(10 * time.Millisecond) }), "secret")
		chat, c := srv.AddChat(qwetty.Chat{}), srv.Client()
		var senders sync.WaitGroup
		for range 150 {
			senders.Go(func() { _, _ = c.Messages.Send(t.Context(), chat.ID, hello) }) // Deliveries shows a failure
		}
		senders.Wait()
		answered := slices.DeleteFunc(srv.Deliveries(), func(d mock.Delivery) bool { return d.Status != 200 })
		if len(answered) != 150 {
			t.Errorf("got %d deliveries with status 200, want 150", len(answered))
		}
	})
}

func TestContactAndMediaEvents(t *testing.T) {
	h, err := webhook.NewHandler("secret")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	h.OnContact(func(_ context.Context, e webhook.ContactEvent) error {
		got = append(got, e.Contact.Name)
		return nil
	})
	h.OnMedia(func(_ context.Context, e webhook.MediaEvent) error {
		got = append(got, string(e.Message.Type), e.Message.Text, string(e.Message.Direction()))
		return nil
	})
	srv := mock.New(t)
	srv.SetWebhook(h, "secret")
	added := srv.AddContact(qwetty.Contact{Name: "Old name"})
	srv.UpdateContact(qwetty.Contact{ID: added.ID, Name: "New name"})
	srv.ReceiveMedia(srv.AddChat(qwetty.Chat{}).ID, qwetty.MessageImage, "My receipt")

	want := []string{"New name", "IMAGE", "My receipt", "inbound"}
	if !slices.Equal(got, want) || len(srv.Deliveries()) != 2 {
		t.Errorf("got %q from %d deliveries, want %q from 2", got, len(srv.Deliveries()), want)
	}
	stored, err := srv.Client().Contacts.Get(t.Context(), added.ID)
	if err != nil || stored.Name != "New name" || !stored.CreatedAt.Equal(added.CreatedAt) || !stored.UpdatedAt.After(added.UpdatedAt) {
		t.Errorf("got %+v and %v, want the new name, the old CreatedAt and a later UpdatedAt", stored, err)
	}
}
