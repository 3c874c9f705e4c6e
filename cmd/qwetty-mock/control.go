package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/qwetty-go/qwetty/internal/mocklink"
	"github.com/qwetty-go/qwetty/mock"
)

const maxBodySize = 1 << 20

// A control serves the mock's API, and the control API beside it.
type control struct {
	*http.ServeMux
	opts    []mock.Option
	webhook *forwarder                  // nil without -webhook
	current atomic.Pointer[mock.Server] // a reset replaces it
}

func newControl(opts []mock.Option, webhook *forwarder) *control {
	c := &control{ServeMux: http.NewServeMux(), opts: opts, webhook: webhook}
	c.current.Store(c.start())
	c.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { c.current.Load().ServeHTTP(w, r) })

	route(c, "POST /mock/chats", addChat)
	route(c, "POST /mock/chats/{id}/receive", c.receive)
	route(c, "POST /mock/messages/{id}/status", c.setStatus)
	route(c, "POST /mock/redeliver", c.redeliver)
	route(c, "POST /mock/templates", addTemplate)
	route(c, "POST /mock/faults", addFault)
	route(c, "POST /mock/quota", setQuota)
	route(c, "POST /mock/advance", advance)
	route(c, "GET /mock/sent", listSent)
	route(c, "POST /mock/reset", c.reset)
	c.HandleFunc("/mock/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, refusal{http.StatusNotFound, "no such control route; docs/testing.md lists them"})
	})
	return c
}

func (c *control) start() *mock.Server {
	srv := mock.Start(c.opts...)
	if c.webhook != nil {
		srv.SetWebhook(c.webhook, c.webhook.secret)
	}
	return srv
}

// route serves an action that takes the JSON body In, and answers with Out.
func route[In, Out any](c *control, pattern string, action func(*mock.Server, *http.Request, In) (Out, error)) {
	method, path, _ := strings.Cut(pattern, " ")
	c.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", method)
		var in In
		if err := readRequest(w, r, method, &in); err != nil {
			refuse(w, err)
			return
		}
		out, err := action(c.current.Load(), r, in)
		if err != nil {
			refuse(w, err)
			return
		}
		reply(w, http.StatusOK, out)
	})
}

// readRequest checks the key and the method, and decodes the body. No body counts as {}.
func readRequest(w http.ResponseWriter, r *http.Request, method string, into any) error {
	if r.Header.Get("Authorization") != "Bearer "+mocklink.APIKey {
		return refusal{http.StatusUnauthorized, "the control API needs the header Authorization: Bearer " + mocklink.APIKey}
	}
	if r.Method != method {
		return refusal{http.StatusMethodNotAllowed, "this route takes " + method}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	var tooLarge *http.MaxBytesError
	switch {
	case errors.As(err, &tooLarge):
		return refusal{http.StatusRequestEntityTooLarge, "the body is larger than 1 MiB"}
	case err != nil:
		return fmt.Errorf("reading the body: %w", err)
	case !utf8.Valid(body):
		return errors.New("the body must be UTF-8")
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if len(body) == 0 {
		return nil
	}
	return decode(body, into)
}

// decode refuses unknown fields, so that a misspelled one cannot pass unnoticed.
func decode(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	var wrongType *json.UnmarshalTypeError
	switch {
	case errors.As(err, &wrongType):
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrongType.Field, "the body"), wrongType.Value)
	case err != nil:
		return fmt.Errorf("the body is not the JSON object that this route takes: %w", err)
	case decoder.InputOffset() < int64(len(body)):
		return errors.New("the body has more text after its JSON object")
	}
	// encoding/json decodes some timestamps that it cannot encode again. Once stored, such a
	// timestamp would break every later reply that lists its record.
	_, err = json.Marshal(into)
	return err
}

// A refusal is an error with its HTTP status. Any other error is a 400.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(w http.ResponseWriter, err error) {
	r := refusal{status: http.StatusBadRequest}
	errors.As(err, &r)
	reply(w, r.status, map[string]string{"message": err.Error()})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
