package qwetty_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

type extra = map[string]json.RawMessage

func data(t *testing.T, literal string, opts ...qwetty.Option) *script {
	t.Helper()
	return always(t, respond(200, `{"success":true,"data":`+literal+`}`), opts...)
}

func wantDecoded[T any](t *testing.T, literal string, want T) {
	t.Helper()
	var got T
	must(t, data(t, literal).Do(t.Context(), "GET", "/thing", nil, &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", literal, diff)
	}
}

func TestEveryDocumentedField(t *testing.T) {
	day := func(d int) time.Time { return time.Date(2026, 1, d, 0, 0, 0, 0, time.UTC) }
	const base = `"id":"1","createdAt":"2026-01-01T00:00:00Z","updatedAt":"2026-01-02T07:00:00.000+07:00"`
	wantDecoded(t, `{`+base+`,"type":"t","name":"n","platformId":"p","channelId":"h","contactId":"c","avatar":"a",
		"contact":{`+base+`,"name":"n","email":"e","phone":"p","avatar":"a","notes":"o"},
		"channel":{`+base+`,"name":"n","type":"WHATSAPP","state":"CONNECTED"}}`,
		qwetty.Chat{
			ID: "1", CreatedAt: day(1), UpdatedAt: day(2), Type: "t", Name: "n", PlatformID: "p", ChannelID: "h", ContactID: "c", Avatar: "a",
			Contact: &qwetty.Contact{ID: "1", CreatedAt: day(1), UpdatedAt: day(2), Name: "n", Email: "e", Phone: "p", Avatar: "a", Notes: "o"},
			Channel: &qwetty.Channel{ID: "1", CreatedAt: day(1), UpdatedAt: day(2), Name: "n", Type: qwetty.ChannelWhatsApp, State: qwetty.ChannelConnected},
		})
	wantDecoded(t, `{`+base+`,"chatId":"c","platformId":"p","senderId":"s","text":"x","type":"IMAGE","status":"READ","replyToId":"r",
		"sendAt":"2026-01-03T00:00:00Z","receivedAt":"2026-01-04T00:00:00Z","readAt":"2026-01-05T00:00:00Z","metadata":{"a":1}}`,
		qwetty.Message{
			ID: "1", CreatedAt: day(1), UpdatedAt: day(2), ChatID: "c", PlatformID: "p", SenderID: "s", Text: "x", Type: qwetty.MessageImage,
			Status: qwetty.StatusRead, ReplyToID: "r", SendAt: day(3), ReceivedAt: day(4), ReadAt: day(5), Metadata: []byte(`{"a":1}`),
		})
	wantDecoded(t, `{`+base+`,"name":"n","description":"d","content":"c","type":"t","language":"id","metadata":[1]}`,
		qwetty.Template{ID: "1", CreatedAt: day(1), UpdatedAt: day(2), Name: "n", Description: "d", Content: "c", Type: "t", Language: "id", Metadata: []byte(`[1]`)})
}

func TestTolerance(t *testing.T) {
	wantDecoded(t, `{"id":"1","name":null,"createdAt":null,"contact":null}`, qwetty.Chat{ID: "1"})
	wantDecoded(t, `[null,{"id":"1"},null]`, []qwetty.Chat{{ID: "1"}})
	wantDecoded(t, `[{"id":"1"}]`, []*qwetty.Chat{{ID: "1"}})
	wantDecoded(t, `{"id":"1","type":"STICKER","mood":{"a": 1},"extra":2}`, qwetty.Message{ID: "1", Type: "STICKER", Extra: extra{"mood": []byte(`{"a": 1}`), "extra": []byte("2")}})
	wantDecoded(t, `{"id":12345678901234567890123,"phone":6281234567890}`, qwetty.Contact{ID: "12345678901234567890123", Phone: "6281234567890"})
	wantDecoded(t, `{"id":"1","name":{"first":"A"},"contact":"c1"}`, qwetty.Chat{ID: "1", Extra: extra{"name": []byte(`{"first":"A"}`), "contact": []byte(`"c1"`)}})
	wantDecoded(t, `{"id":"1","text":"\ud83d\ude00 \ud83d\u00e9 \ud83d"}`, qwetty.Message{ID: "1", Text: "😀 \ufffdé \ufffd"})
}

func TestTimes(t *testing.T) {
	instant := time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC)
	for literal, want := range map[string]time.Time{
		`""`: {}, `0`: {}, `1800000000`: instant, `"1800000000"`: instant, `1800000000000000`: instant, `1.8e9`: instant,
		`1800000000250`: instant.Add(250 * ms), `1800000000.25`: instant.Add(250 * ms),
		`"2027-01-15 15:00:00+07"`: instant, `"2027-01-15T15:00:00+0700"`: instant,
	} {
		wantDecoded(t, `{"id":"1","createdAt":`+literal+`}`, qwetty.Chat{ID: "1", CreatedAt: want})
	}
	for _, literal := range []string{`"2027-01-15T08:00:00"`, `"2027-01-15"`, `20270115`, `20270115080000`, `true`, `-1`} {
		wantDecoded(t, `{"id":"1","createdAt":`+literal+`}`, qwetty.Chat{ID: "1", Extra: extra{"createdAt": []byte(literal)}})
	}
}

func TestOneOddFieldCostsNoPageAndIsLogged(t *testing.T) {
	items := make([]string, 100)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":"%d","novel":1}`, i)
	}
	items[41] = `{"id":"41","email":["private"]}`
	var log testkit.Buffer
	s := data(t, "["+strings.Join(items, ",")+`],"meta":{"page":"1","limit":100.0,"total":"250","totalPages":3}`, qwetty.WithLogger(log.Logger()))
	page, err := s.Contacts.List(t.Context(), qwetty.ListParams{})
	must(t, err)
	if len(page.Items) != 100 || string(page.Items[41].Extra["email"]) != `["private"]` {
		t.Errorf("got %d items with the odd one %+v, want 100 with its email in Extra", len(page.Items), page.Items[41])
	}
	if page.Page != 1 || page.Limit != 100 || page.Total != 250 || page.TotalPages != 3 {
		t.Errorf("got page %d, limit %d, total %d and pages %d, want 1, 100, 250 and 3", page.Page, page.Limit, page.Total, page.TotalPages)
	}
	if text := log.String(); !strings.Contains(text, "Contact.email") || strings.Contains(text, "novel") || strings.Contains(text, "private") {
		t.Errorf("got the log %q, want Contact.email in it, without its value or the unknown field", text)
	}
}

func TestATypeThatEmbedsAModelKeepsItsOwnFields(t *testing.T) {
	type rated struct {
		qwetty.Contact
		Stars int `json:"stars"`
	}
	want := rated{qwetty.Contact{ID: "1"}, 5}
	wantDecoded(t, `{"id":"1","stars":5}`, want)
	if b, _ := json.Marshal(want); string(b) != `{"id":"1","stars":5}` {
		t.Errorf(`got the JSON %s, want {"id":"1","stars":5}`, b)
	}
}

func TestDirection(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		m    qwetty.Message
		want qwetty.Direction
	}{
		{qwetty.Message{ReceivedAt: now}, qwetty.DirectionInbound},
		{qwetty.Message{SendAt: now, ReceivedAt: now}, qwetty.DirectionInbound},
		{qwetty.Message{Extra: extra{"receivedAt": []byte(`"today"`)}}, qwetty.DirectionInbound},
		{qwetty.Message{SenderID: "u"}, qwetty.DirectionOutbound},
		{qwetty.Message{SenderID: "u", ReceivedAt: now}, qwetty.DirectionOutbound},
		{qwetty.Message{SenderID: "u", SendAt: now, ReceivedAt: now}, qwetty.DirectionOutbound},
		{qwetty.Message{ReceivedAt: now, Extra: extra{"senderId": []byte(`{"id":1}`)}}, qwetty.DirectionOutbound},
		{qwetty.Message{SendAt: now}, qwetty.DirectionUnknown},
		{qwetty.Message{}, qwetty.DirectionUnknown},
	} {
		if got := c.m.Direction(); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.m, got, c.want)
		}
	}
}

func TestKeysMatchWithoutCase(t *testing.T) {
	const page = `{"Success":true,"Data":[{"Id":"m1","SenderId":"u1","ReceivedAT":1800000000},{"ID":"m2","SENDERID":{},"receivedAt":1800000000}],"Meta":{"Total":2}}`
	s := always(t, respond(200, page))
	got, err := s.Messages.List(t.Context(), "c1", qwetty.MessageListParams{})
	must(t, err)
	all, err := collect(s.Messages.All(t.Context(), "c1", qwetty.MessageListParams{}))
	if err != nil || len(all) != 2 || got.Total != 2 || len(s.requests) != 2 {
		t.Fatalf("got %+v, and %d messages with the error %v; want a total of 2, in one request each", got, len(all), err)
	}
	for _, m := range all {
		if m.Direction() != qwetty.DirectionOutbound || m.ReceivedAt.IsZero() {
			t.Errorf("got %+v, want an outbound message that was received", m)
		}
	}
	err = always(t, respond(403, `{"Message":"Monthly quota exceeded"}`)).get(t.Context())
	mustBe[*qwetty.QuotaExceededError](t, err)
}
