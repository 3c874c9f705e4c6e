package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
)

// A forwarder passes the mock's webhook deliveries on to a URL.
type forwarder struct {
	url, secret string
	client      *http.Client
	logger      *log.Logger
	statuses    sync.Map // the receiver's latest answer, by message id
}

// newForwarder returns nil if there is no URL.
func newForwarder(target, secret string, logger *log.Logger) (*forwarder, error) {
	if target == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimSpace(target))
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		return nil, errors.New("-webhook must be a URL such as http://shop:8081/webhook")
	}
	secret = strings.Trim(secret, " \t\r\n\"'\ufeff") // an env file can add quotes, line ends or a byte order mark
	if secret == "" {
		return nil, errors.New("-webhook needs QWETTY_WEBHOOK_SECRET, with the same value as in your service")
	}
	client := &http.Client{
		Timeout:       5 * time.Second,                          // as long as Qwetty waits
		Transport:     &http.Transport{DisableKeepAlives: true}, // the receiver may restart between events
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &forwarder{url: u.String(), secret: secret, client: client, logger: logger}, nil
}

// ServeHTTP forwards a delivery, and waits for the receiver's answer. It does not wait for the
// first event about a sent message: the receiver may be the one that is sending it, and each
// would then wait for the other.
func (f *forwarder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the mock's body is in memory, so reading cannot fail
	event := gjson.ParseBytes(body)
	id, isSend := event.Get("data.id").Str, event.Get("event").Str == "message" && event.Get("data.senderId").Str != ""
	if _, isRepeat := f.statuses.LoadOrStore(id, 0); isSend && !isRepeat {
		go f.post(r.Header, body)
		return
	}
	status := f.post(r.Header, body)
	f.statuses.Store(id, status)
	if status/100 != 2 {
		w.WriteHeader(http.StatusBadGateway)
	}
}

// post returns the receiver's status, or 0 if it did not answer.
func (f *forwarder) post(header http.Header, body []byte) int {
	req, _ := http.NewRequest(http.MethodPost, f.url, bytes.NewReader(body)) // newForwarder checked the URL
	req.Header = header
	resp, err := f.client.Do(req)
	if err != nil {
		f.logger.Println("the webhook did not answer:", errors.Unwrap(err)) // without the URL, which may hold a token
		return 0
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		f.logger.Println("the webhook answered", resp.Status)
	}
	return resp.StatusCode
}

// A delivered message has the receiver's answer to its latest event, if there is a receiver.
type delivered struct {
	qwetty.Message
	WebhookStatus *int `json:"webhookStatus,omitempty"`
}

func (f *forwarder) withStatus(m qwetty.Message) delivered {
	if f == nil {
		return delivered{Message: m}
	}
	stored, _ := f.statuses.Load(m.ID)
	status, _ := stored.(int)
	return delivered{m, &status}
}
