package wire

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A Reply is an HTTP response that has been read. It is not changed afterwards.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// SentAt and ReceivedAt are the two ends of the exchange, on the client's clock.
	SentAt, ReceivedAt time.Time
}

// OK reports whether the status is 2xx.
func (r *Reply) OK() bool { return r.Status >= 200 && r.Status < 300 }

// Date returns the server's time in whole seconds, or the zero time.
func (r *Reply) Date() time.Time {
	t, _ := http.ParseTime(r.Header.Get("Date"))
	return t
}

// Age returns how long a cache has kept the reply, or 0.
func (r *Reply) Age() time.Duration {
	age, _ := parseSeconds(r.Header.Get("Age"))
	return age
}

// SaysFailure reports whether the body is Qwetty's own, with success:false.
func (r *Reply) SaysFailure() bool {
	body, _ := Object(r.Body)
	return Field(body, "success").Type == gjson.False
}

// An envelope is the wrapping of a successful reply.
type envelope struct {
	success, data, meta gjson.Result
}

var errNoData = errors.New("it has no data")

func (r *Reply) envelope() (envelope, error) {
	var e envelope
	if r.Body == "" {
		return e, errors.New("it is empty")
	}
	body, err := Object(r.Body)
	if err != nil {
		return e, err
	}
	body.ForEach(func(key, value gjson.Result) bool {
		switch strings.ToLower(key.Str) {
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

// Data decodes a reply's data into out. With a nil out, it only checks for success.
func (d *Decoder) Data(r *Reply, out any) error {
	if out == nil && r.Status == http.StatusNoContent {
		return nil
	}
	e, err := r.envelope()
	switch {
	case err != nil:
		return err
	case out == nil && (e.success.Bool() || e.data.Type != gjson.Null):
		return nil
	case e.data.Type == gjson.Null:
		return errNoData
	}
	return d.Into(e.data, out)
}
