package campaign_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
	"github.com/qwetty-go/qwetty/mock"
)

func TestNewRefusesACampaignThatCannotWork(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*shop)
		want     error
		text     string
		requests int
	}{
		"no key":           {func(s *shop) { s.cfg.Key = " " }, qwetty.ErrValidation, "Key", 0},
		"no template":      {func(s *shop) { s.cfg.Template = "" }, qwetty.ErrValidation, "Template", 0},
		"a wrong template": {func(s *shop) { s.cfg.Template = "Welcome" }, qwetty.ErrNotFound, `"Welcome"`, 1},
		"two of one name": {func(s *shop) {
			s.AddTemplate(qwetty.Template{ID: "t2", Name: "welcome", Language: "id"})
		}, qwetty.ErrValidation, "t2 (id), t1 (en)", 1},
		"a missing column": {func(s *shop) {
			s.AddTemplate(qwetty.Template{ID: "t1", Name: "welcome", Content: "Use {{code}}."})
		}, qwetty.ErrValidation, `line 1: the template's variable "code" is missing`, 1},
		"no readable number": {func(s *shop) {
			s.list = []campaign.Recipient{{Phone: "0812 0000 0001"}}
		}, qwetty.ErrValidation, "country code", 1},
		"a refused API key": {func(s *shop) { s.Fail(mock.AnyOp, mock.Status(401)) }, qwetty.ErrUnauthorized, "templates", 1},
	} {
		inShop(t, name, func(t *testing.T, s *shop) {
			s.add(3, connected)
			c.change(s)
			got, err := campaign.New(t.Context(), s.client(), s.cfg, s.list)
			if got != nil || !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) {
				t.Errorf("got %v, want %v with %q", err, c.want, c.text)
			}
			s.atMost("requests", len(s.Requests()), c.requests)
		})
	}
	inShop(t, "no ledger", func(t *testing.T, s *shop) {
		_, err := campaign.New(t.Context(), s.Client(), s.cfg, nil)
		if !errors.Is(err, qwetty.ErrValidation) || !strings.Contains(err.Error(), "WithLedger") {
			t.Errorf("got %v, want an ErrValidation that names WithLedger", err)
		}
	})
}

func TestNew(t *testing.T) {
	inShop(t, "an id comes before a name", func(t *testing.T, s *shop) {
		for i := range 150 {
			s.AddTemplate(qwetty.Template{ID: fmt.Sprint("other", i), Name: "t1"})
		}
		s.cfg.Template = "t1"
		if got := s.campaign(s.client()).Template(); got.ID != "t1" {
			t.Errorf("got %+v, want t1", got)
		}
	})

	inShop(t, "an empty list is done", func(_ *testing.T, s *shop) { s.finish(counts{}) })

	inShop(t, "only the template's variables are sent", func(t *testing.T, s *shop) {
		s.AddTemplate(qwetty.Template{ID: "t1", Name: "welcome", Content: "{{ FirstName }}, use {{Code}}, {{FirstName}}."})
		s.add(1, connected)
		s.list[0].Variables = map[string]string{"firstname": " Ana\n\tMaria ", "Code": "A", "code": "B", "notes": "private"}
		s.finish(counts{campaign.Sent: 1})
		want := qwetty.MessageSendParams{TemplateID: "t1", Variables: map[string]string{"FirstName": "Ana Maria", "Code": "A"}}
		s.AssertSent(t, mock.Sent{ChatID: chatOf(1), MessageSendParams: want})
	})

	inShop(t, "a bad row is only skipped", func(t *testing.T, s *shop) {
		s.add(7, connected)
		s.list[0].Variables["name"] = " \u200b"
		s.list[1].Variables = nil
		s.list[2].Variables["name"] = "Jos\xe9"
		s.list[3].Phone = "6.2812E+12"
		s.list[4].Phone = "0812-0000-001" // line 1 has this number, but is not valid
		s.list[5].Phone = "+62 812 0000 001"
		c := s.campaign(s.client(qwetty.WithCountryCode("62")))

		skipped := s.plan(c).Skipped
		want := []string{`1 invalid: the variable "name" is blank`, `2 invalid: the template's variable "name" is missing`,
			`3 invalid: the variable "name" is not UTF-8`, "4 invalid: ", "6 repeat: line 5 has the same number"}
		if len(skipped) != len(want) {
			t.Fatalf("got %v, want %q", skipped, want)
		}
		for i, r := range skipped {
			if got := fmt.Sprintf("%d %s: %v", r.Line, r.Status, r.Err); !strings.HasPrefix(got, want[i]) {
				t.Errorf("got %q, want %q", got, want[i])
			}
		}
		s.expect(s.run(t.Context(), c), counts{campaign.Sent: 2, campaign.Invalid: 4, campaign.Repeat: 1}, nil)
	})

	inShop(t, "a failed formula reaches no customer", func(_ *testing.T, s *shop) {
		values := []string{"#N/A", " #REF! ", "#DIV/0!", "#NAME?", "Err:502", "#1001", "N/A"}
		s.add(len(values), connected)
		for i, value := range values {
			s.list[i].Variables = map[string]string{"name": value}
		}
		s.finish(counts{campaign.Invalid: 5, campaign.Sent: 2})
	})

	inShop(t, "a row's own spelling picks its chat", func(t *testing.T, s *shop) {
		s.AddChat(qwetty.Chat{ID: "with 9", PlatformID: "5511987654321", ChannelID: connected})
		s.AddChat(qwetty.Chat{ID: "without", PlatformID: "551187654321", ChannelID: connected})
		s.add(1, noChat)
		s.list[0].Phone = "+55 11 98765-4321"
		s.finish(counts{campaign.Sent: 1})
		if !s.received()["with 9"] {
			t.Errorf("got %v, want the chat of that very spelling", s.Sent())
		}
	})
}

// BenchmarkRows shows that time and memory grow in step with the rows: compare the figures for each row.
func BenchmarkRows(b *testing.B) {
	srv := mock.New(b, mock.WithoutRateLimit())
	srv.AddTemplate(qwetty.Template{ID: "t1", Content: "Welcome, {{name}}."})
	client := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger()))
	for _, rows := range []int{10_000, 100_000} {
		var file strings.Builder
		file.WriteString("phone,name,city\n")
		for i := range rows {
			fmt.Fprintf(&file, "+%s,\"Customer, no. %d\",Jakarta\n", phoneOf(i), i)
		}
		list, err := campaign.ReadCSV(strings.NewReader(file.String()))
		if err != nil {
			b.Fatal(err)
		}
		measure := func(name string, f func() error) {
			b.Run(fmt.Sprint(name, "/", rows), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := f(); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			})
		}
		measure("ReadCSV", func() error {
			_, err := campaign.ReadCSV(strings.NewReader(file.String()))
			return err
		})
		measure("New", func() error {
			_, err := campaign.New(b.Context(), client, campaign.Config{Key: "k", Template: "t1"}, list)
			return err
		})
	}
}
