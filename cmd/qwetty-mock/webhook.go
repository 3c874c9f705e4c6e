package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// A forwarder passes the mock's webhook deliveries on to a URL.
type forwarder struct {
	url, secret string
	client      *http.Client
	logger      *log.Logger
	statuses    sync.Map // the receiver's answer by message id, until takeStatus
}

// newForwarder returns nil if there is no URL.
func newForwarder(target, secret string, logger *log.Logger) (*forwarder, error) {
	if target == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimSpace(target))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("-webhook must be a URL such as http://shop:8081/webhook")
	}
	secret = strings.Trim(secret, " \t\r\n\"'\ufeff") // what comes along from an env file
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

// ServeHTTP waits for the delivery of a customer's message. It does not wait for
// the event of a send, because the receiver may be busy with that very send.
func (f *forwarder) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // it is in memory
	message := gjson.GetBytes(body, "data")
	if message.Get("senderId").Str != "" {
		go f.post(r.Header, body)
		return
	}
	f.statuses.Store(message.Get("id").Str, f.post(r.Header, body))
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

// takeStatus returns the receiver's answer to a customer's message, and forgets it.
func (f *forwarder) takeStatus(messageID string) *int {
	stored, _ := f.statuses.LoadAndDelete(messageID)
	status, _ := stored.(int)
	return &status
}
