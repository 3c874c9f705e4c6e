package qwetty

import (
	"context"
	"reflect"
	"strings"
)

// A Client calls the Qwetty API. It is safe for concurrent use, and should be
// shared: the rate limit is counted per client.
type Client struct {
	Chats     *ChatService
	Contacts  *ContactService
	Messages  *MessageService
	Templates *TemplateService

	caller *caller
	sender *sender
}

// NewClient returns a client. The key comes from [WithAPIKey] or else
// QWETTY_API_KEY, and the address from [WithBaseURL], QWETTY_BASE_URL or else
// [DefaultBaseURL]. It sends no request.
func NewClient(opts ...Option) (*Client, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	sender := newSender(cfg.baseURL, cfg.key, cfg.httpClient)
	caller := &caller{pipeline: newPipeline(cfg, sender), clock: cfg.clock, defaults: cfg.settings}
	return &Client{
		Chats:     &ChatService{caller},
		Contacts:  &ContactService{caller},
		Messages:  &MessageService{caller},
		Templates: &TemplateService{caller},
		caller:    caller,
		sender:    sender,
	}, nil
}

// newPipeline orders the stages of every call. A call enters at the last line:
// cache, retry, budget, limiter, and one attempt, which sends, classifies and
// decodes.
func newPipeline(cfg *config, sender *sender) stage {
	observer := &observer{logger: cfg.logger, hooks: cfg.hooks}

	var s stage = &attempter{sender: sender, observer: observer}
	s = newPacer(s, cfg.newSlots(), observer)
	if cfg.budget >= 0 {
		s = newBudget(s, cfg.budget)
	}
	s = &retrier{next: s, observer: observer}
	if cfg.cacheTTL > 0 {
		s = newCache(s, cfg.cacheTTL)
	}
	return s
}

// Do calls any endpoint, with the same limit, retries and errors as the typed
// methods. GET, HEAD and OPTIONS are reads, and any other method is a write.
//
// The path is relative to the base URL, as in "/channels"; pass each id in it
// through [net/url.PathEscape]. The body, if not nil, is sent as JSON.
//
// The reply's data is decoded into out: tolerantly for this package's models,
// and by encoding/json for other types. With a nil out, a 204 or a success
// without data is enough.
func (c *Client) Do(ctx context.Context, method, path string, body, out any, opts ...RequestOption) error {
	if v := reflect.ValueOf(out); out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return invalidf("out must be nil or a pointer that is not nil, got %T", out)
	}
	return c.caller.fetchInto(ctx, freeRoute(strings.ToUpper(method), path), body, out, opts)
}

// Paginate walks any list endpoint, such as "/channels". Items are told apart
// by their "id" in the JSON, or else by their content, and are decoded as in
// [Client.Do].
func Paginate[T any](c *Client, path string, p ListParams, opts ...RequestOption) *Paginator[T] {
	return newPaginator[T](c.caller, freeRoute("GET", path), p, opts)
}

// CloseIdleConnections closes the connections that no call is using. They close
// by themselves after 30 seconds, and the client stays usable.
func (c *Client) CloseIdleConnections() { c.sender.closeIdle() }
