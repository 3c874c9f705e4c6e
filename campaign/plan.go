package campaign

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A Plan says what a run would do now.
type Plan struct {
	// Done recipients are Sent or Unknown already. ToSend and NoChat are the other valid ones.
	Done, ToSend, NoChat int
	// Skipped has the Invalid and Repeat rows, in order.
	Skipped []Result
	// Requests is an estimate for a run in which nothing fails.
	Requests int
	// Duration is how long those take at 60 a minute.
	Duration time.Duration
	// OverBudget is how many of them [qwetty.WithLowPriorityBudget] would refuse. It is 0 without a budget.
	OverBudget int
}

// A crawl gets about this many new chats from a request, as its pages overlap.
const chatsPerRequest = 85

// Plan tells what [Campaign.Run] would do, and its cost. It sends no message, and spends none
// of the low-priority budget.
//
// It reads the chats to learn who has none. If that would take more requests than there are
// recipients left, it makes one request, and counts them all as ToSend.
func (c *Campaign) Plan(ctx context.Context) (Plan, error) {
	plan := Plan{Skipped: slices.Clone(c.skipped)}
	left := map[string]bool{}
	for _, r := range c.rows {
		m, err := c.client.Messages.Notified(ctx, c.cfg.Key, r.Phone)
		switch status := statusOf(m, err); {
		case status == Sent, status == Unknown:
			plan.Done++
		case isUnfinished(err):
			left[r.number] = true
		default:
			return Plan{}, fmt.Errorf("campaign: reading who has the message: %w", err)
		}
	}
	if len(left) == 0 {
		return plan, nil
	}

	toSend, chats, err := c.countWithChat(ctx, left)
	if err != nil {
		return Plan{}, fmt.Errorf("campaign: reading the chats: %w", err)
	}
	plan.ToSend = toSend
	plan.NoChat = len(left) - toSend
	plan.Requests = estimateRequests(plan, chats)
	plan.Duration = time.Duration(plan.Requests) * time.Second

	budget, err := c.client.LowPriorityBudgetLeft(ctx)
	switch {
	case errors.Is(err, qwetty.ErrValidation): // the client has no budget
	case err != nil:
		return Plan{}, fmt.Errorf("campaign: reading the budget: %w", err)
	default:
		plan.OverBudget = max(plan.Requests-budget, 0)
	}
	return plan, nil
}

// countWithChat returns how many of the numbers have a chat, and how many chats there are. It
// counts every number if the crawl would cost more than a request for each.
func (c *Campaign) countWithChat(ctx context.Context, numbers map[string]bool) (withChat, chats int, _ error) {
	found := map[string]bool{}
	crawl := c.client.Chats.Paginate(qwetty.ListParams{})
	for crawl.More() {
		if chats > len(numbers)*chatsPerRequest {
			return len(numbers), chats, nil
		}
		batch, err := crawl.Next(ctx)
		if err != nil {
			return 0, 0, err
		}
		for _, chat := range batch {
			if number := c.numberOf(chat); numbers[number] {
				found[number] = true
			}
		}
		done, total := crawl.Progress()
		chats = max(done, total) // the server may give no total
	}
	return len(found), chats, nil
}

// whatsAppSuffix follows the number in WhatsApp's id for a person. It may name a device.
var whatsAppSuffix = regexp.MustCompile(`(:\d+)?@(c\.us|s\.whatsapp\.net)$`)

// numberOf returns a chat's normalized number, or "" if it has none or is known not to be on WhatsApp.
func (c *Campaign) numberOf(chat qwetty.Chat) string {
	if chat.Channel != nil && chat.Channel.Type != "" && !strings.Contains(strings.ToUpper(string(chat.Channel.Type)), string(qwetty.ChannelWhatsApp)) {
		return ""
	}
	digits := strings.TrimPrefix(whatsAppSuffix.ReplaceAllString(chat.PlatformID, ""), "+")
	number, err := c.client.NormalizePhone("+" + digits) // an id always has its country code
	if err != nil {
		return ""
	}
	return number
}

// estimateRequests adds the lookups to the sends. They use the client's index of the chats, which
// is saved in the ledger. The numbers were fitted to runs on the mock.
func estimateRequests(plan Plan, chats int) int {
	pagesFor := func(chats int) int { return chats/70 + 2 } // with the searches beside them
	// Each lookup reads at most a page and a search, until it has read all chats.
	lookups := min(2*(plan.ToSend+plan.NoChat), pagesFor(chats))
	switch {
	case plan.Done > 0 && plan.NoChat > 0:
		lookups = pagesFor(min(plan.Done, 400)) // an earlier run saved the index a few minutes before its end
	case plan.Done > pagesFor(chats):
		lookups = pagesFor(min(plan.Done, 3600)) // or up to an hour before
	}
	if plan.NoChat > 0 {
		lookups += plan.ToSend / 32 // to say "no chat", the index reads the changed chats every 5 minutes
	}
	return plan.ToSend + lookups
}
