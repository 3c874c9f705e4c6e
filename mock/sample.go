package mock

import (
	"fmt"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty"
)

const sampleCustomers = 240

func (s *Server) addSampleData() {
	// Round down to the hour, so that two runs of a program usually get the same times.
	now := s.Now().UTC().Truncate(time.Hour)
	opened := now.AddDate(0, -2, 0)

	channels := []qwetty.Channel{
		s.AddChannel(qwetty.Channel{Name: "Shop on WhatsApp", Type: qwetty.ChannelWhatsApp, CreatedAt: opened}),
		s.AddChannel(qwetty.Channel{Name: "Shop on Instagram", Type: qwetty.ChannelInstagram, CreatedAt: opened}),
		s.AddChannel(qwetty.Channel{Name: "Shop website", Type: qwetty.ChannelWebChat, CreatedAt: opened}),
	}
	for _, t := range [][2]string{
		{"welcome", "Welcome to the shop, {{name}}."},
		{"order_update", "Your order {{order}} is {{status}}."},
		{"back_in_stock", "{{product}} is back in stock."},
	} {
		s.AddTemplate(qwetty.Template{Name: t[0], Content: t[1], Language: "en", CreatedAt: opened})
	}
	talk := []string{"Is the blue mug in stock?", "Yes, it ships tomorrow.", "Thank you, I have ordered one."}

	for i := 1; i <= sampleCustomers; i++ {
		at := now.Add(-time.Duration(sampleCustomers+1-i) * time.Hour)
		contact := s.AddContact(qwetty.Contact{
			Name:      fmt.Sprintf("Customer %03d", i),
			Email:     fmt.Sprintf("customer%03d@example.com", i),
			Phone:     fmt.Sprintf("+62 000 0000 %04d", i),
			CreatedAt: at,
		})
		channel := channels[i%len(channels)]
		chat := qwetty.Chat{Name: contact.Name, ContactID: contact.ID, ChannelID: channel.ID, CreatedAt: at}
		if channel.Type == qwetty.ChannelWhatsApp {
			chat.PlatformID = strings.NewReplacer("+", "", " ", "").Replace(contact.Phone)
		}
		chat = s.AddChat(chat)
		for n, text := range talk[:1+i/len(channels)%len(talk)] {
			m := qwetty.Message{ChatID: chat.ID, Text: text, CreatedAt: at.Add(time.Duration(n) * time.Minute)}
			if n%2 == 1 {
				m.SenderID = firstMember
			}
			s.AddMessage(m)
		}
	}
}
