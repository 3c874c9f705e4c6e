package mock

import (
	"slices"
	"time"
)

// An Option configures a [Server].
type Option func(*config)

type config struct {
	limit        limiter
	permissions  []Permission
	skip         bool
	sample       bool
	unstableTies bool
	uniqueIDs    bool
	phoneSearch  bool
}

// WithSampleData adds a small shop: 3 channels, 3 templates, and 240 contacts with a chat and
// a few messages each. The newest chats are within their 24-hour reply window, and most of the
// others are not. Every third chat is on WhatsApp, with a made-up number as its PlatformID:
// chat_000240 has 6200000000240.
func WithSampleData() Option {
	return func(c *config) { c.sample = true }
}

// WithRateLimit makes the server allow n requests per window, in place of 60 a minute.
func WithRateLimit(n int, per time.Duration) Option {
	if n <= 0 || per <= 0 {
		panic("mock: WithRateLimit needs a positive count and period")
	}
	return func(c *config) { c.limit.n, c.limit.per, c.limit.off = n, per, false }
}

// WithoutRateLimit makes the server allow any rate.
func WithoutRateLimit() Option {
	return func(c *config) { c.limit.off = true }
}

// WithWindow sets how the server counts. The default is [FixedWindow].
func WithWindow(w Window) Option {
	return func(c *config) { c.limit.window = w }
}

// WithoutTimeSkip stops the server's clock from skipping ahead, so that a wait takes its full
// time. Use it when something else measures that time, as Redis or testing/synctest do.
func WithoutTimeSkip() Option {
	return func(c *config) { c.skip = false }
}

// WithUnstableTies makes items with equal sort keys come in another order on
// each request, as they can from a SQL database. The orders are the same in every
// run. Sorting by id has no ties.
func WithUnstableTies() Option {
	return func(c *config) { c.unstableTies = true }
}

// WithUniqueIDs adds a random suffix to new ids, so that no other server uses the
// same ones. Use it if a webhook store or a ledger lives longer than the server:
// it would take a reused id for a repeat. The sample shop keeps its fixed ids.
func WithUniqueIDs() Option {
	return func(c *config) { c.uniqueIDs = true }
}

// WithPhoneSearch makes a search of the chats match any part of a chat's PlatformID, as
// well as its name. Nobody knows whether Qwetty's does. Notify is right either way, but
// with such a search it need not read the list of chats to find a customer.
func WithPhoneSearch() Option {
	return func(c *config) { c.phoneSearch = true }
}

// A Permission is something that a key may do.
type Permission string

// Qwetty's permissions. Which route needs which is assumed.
const (
	ReadChats       Permission = "read chats and messages"
	SendMessages    Permission = "send messages"
	ManageContacts  Permission = "manage contacts"
	AccessTemplates Permission = "access templates"
	SendTemplates   Permission = "send template messages"
)

var allPermissions = []Permission{ReadChats, SendMessages, ManageContacts, AccessTemplates, SendTemplates}

// WithPermissions gives the key only these permissions, in place of all.
func WithPermissions(granted ...Permission) Option {
	return func(c *config) { c.permissions = slices.Clone(granted) }
}
