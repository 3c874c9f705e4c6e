package qwetty

import (
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// Response is the last HTTP reply of a call. See [WithResponse].
type Response struct {
	// StatusCode is 0 if no reply came.
	StatusCode int
	Header     http.Header
	Body       []byte
	// Attempts is 0 if nothing was sent, as when the cache answered.
	Attempts int
}

var models = wire.NewModels(reflect.TypeFor[Channel](), reflect.TypeFor[Chat](), reflect.TypeFor[Contact](), reflect.TypeFor[Message](), reflect.TypeFor[Template]())

// A reply is an HTTP response that has been read.
type reply struct {
	status int
	header http.Header
	body   string

	decoder wire.Decoder
}

func (rep *reply) ok() bool { return rep.status >= 200 && rep.status < 300 }

func (rep *reply) public(attempts int) Response {
	if rep == nil {
		return Response{Attempts: attempts}
	}
	return Response{StatusCode: rep.status, Header: rep.header.Clone(), Body: []byte(rep.body), Attempts: attempts}
}

// date returns the server's time, or the zero time.
func (rep *reply) date() time.Time {
	t, _ := http.ParseTime(rep.header.Get("Date"))
	return t
}

// An envelope is the wrapping of a successful reply.
type envelope struct {
	success, data, meta gjson.Result
}

var errNoData = errors.New("it has no data")

func (rep *reply) envelope() (envelope, error) {
	var e envelope
	body, ok := wire.Object(rep.body)
	switch {
	case rep.body == "":
		return e, errors.New("it is empty")
	case !ok:
		return e, errors.New("it is not a JSON object")
	}
	body.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "success":
			e.success = value
		case "data":
			e.data = value
		case "meta":
			e.meta = value
		}
		return true
	})
	if e.success.Type != gjson.Null && !e.success.Bool() {
		return e, errors.New("it says success:false")
	}
	return e, nil
}

// into decodes the reply's data into out, or only checks for success if out is nil.
func (rep *reply) into(out any) error {
	if out == nil && rep.status == http.StatusNoContent {
		return nil
	}
	e, err := rep.envelope()
	switch {
	case err != nil:
		return err
	case out == nil && (e.success.Bool() || e.data.Type != gjson.Null):
		return nil
	case e.data.Type == gjson.Null:
		return errNoData
	}
	return rep.decoder.Into(e.data, out)
}
