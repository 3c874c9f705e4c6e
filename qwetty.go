// Package qwetty is an unofficial client for the Qwetty customer-messaging API.
// It has not met the live service: docs/assumptions.md lists what it takes on
// trust, and the command qwetty-check tests that with your key.
//
//	c, err := qwetty.NewClient() // reads QWETTY_API_KEY
//	...
//	for chat, err := range c.Chats.All(ctx, qwetty.ListParams{}) { ... }
//	msg, err := c.Messages.Send(ctx, chatID, qwetty.MessageSendParams{Content: "Hi"})
//
// Use one [Client] per key. [Client.Do] and [Paginate] reach endpoints that have
// no typed method. Package campaign sends a template to a list of customers, package
// webhook receives Qwetty's events, and package mock is a fake server for tests.
//
// # Sending
//
// [MessageService.Notify] gets a message to a phone number once, across lost replies,
// outages and crashes, and [MessageService.SendOnce] does so for a chat. Both need a
// [Ledger]. [MessageService.Send] needs none, and gives up where a retry could send
// twice. [Advise] tells a job what to do with any error.
//
// # Rate limit
//
// Qwetty allows 60 requests a minute, and the client keeps to that by counting.
// Calls over the limit queue for as long as their context allows: ordinary calls
// first, then the pages of crawls, then calls with [WithLowPriority]. Each priority gets a share. See
// [WithRateLimit], [Limiter] and [Client.Shutdown].
//
// # Retries
//
// A call makes up to 5 attempts. It waits as long as the server asks, or else
// backs off from 500 ms to 8 s.
//
//   - Any call is retried after a 429, after Qwetty's own 503 with
//     Retry-After, and when the request provably never left.
//   - A read is also retried after a timeout, a broken connection, a 408, 421 or
//     425, and any other 5xx but 501. A write is not: it may have been carried
//     out, so it ends with [ErrOutcomeUnknown].
//   - Nothing else is retried: no other 4xx, not the monthly quota, no redirect,
//     no bad certificate and no reply that cannot be decoded.
//
// So a write whose error does not match ErrOutcomeUnknown was not carried out.
//
// # Lists
//
// All and Paginate crawl a list: they deliver each item that is in it throughout exactly once,
// even while the list changes, or end with [ErrListUnstable]. A [Paginator] can
// be stopped and resumed. Changes returns a [Feed], which reads only what has
// changed since the last one.
//
// # Models
//
// Qwetty documents its field names but not their types. An unknown field, or one
// whose value cannot be read, is kept in the model's Extra map. Enums are open
// string types, and null is the zero value.
package qwetty

// Version is the version of this SDK. It is sent in the User-Agent header.
const Version = "0.4.0"
