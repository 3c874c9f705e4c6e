package campaign

import (
	"errors"
	"fmt"

	"github.com/qwetty-go/qwetty"
)

// A Recipient is one row of a campaign's list.
type Recipient struct {
	// Phone may have any spelling that [qwetty.MessageService.Notify] takes.
	Phone string
	// Variables fill the template. Those that it does not name are not sent.
	Variables map[string]string
	// Line is the row's place in its file, from 1. It is only for reports.
	Line int
}

// A Result says what became of a recipient.
type Result struct {
	Recipient
	Status Status
	// Message is set for Sent. It has at least ID and ChatID.
	Message *qwetty.Message
	// Err says why, for Invalid, Repeat, NoChat, Failed and Unknown.
	Err error
}

// Status is the kind of a [Result].
type Status string

// The statuses. A later run tries NoChat, Failed and Pending again.
const (
	// Sent means that the customer has a message under the key, from this run or another.
	Sent Status = "sent"
	// Invalid means that the number cannot be read, or that a variable is missing or blank.
	Invalid Status = "invalid"
	// Repeat means that an earlier valid row has the same number.
	Repeat Status = "repeat"
	// NoChat means that no WhatsApp chat has the number.
	NoChat Status = "no chat"
	// Failed means that the message was refused, and the customer got nothing.
	Failed Status = "failed"
	// Unknown means that the message may have arrived, so it is never sent again. Err is a
	// [*qwetty.UnknownOutcomeError], which says where a person should look.
	Unknown Status = "unknown"
	// Pending means that the run stopped before it had finished this recipient.
	Pending Status = "pending"
)

// ErrRefused stops a run when the server refuses everybody, as it does for a paused template
// or a disconnected channel. The same error also matches the last refusal.
var ErrRefused = errors.New("campaign: the server refuses everybody")

// An invalidError matches qwetty.ErrValidation without its text, which speaks of a request.
type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, qwetty.ErrValidation} }

func invalidf(format string, args ...any) error {
	return invalidError{fmt.Errorf(format, args...)}
}

// statusOf judges what Notify has returned.
func statusOf(m *qwetty.Message, err error) Status {
	var unknown *qwetty.UnknownOutcomeError
	switch action := qwetty.Advise(err).Action; {
	case m != nil: // also with ErrKeyUsed, as when the row was edited after its send
		return Sent
	case errors.As(err, &unknown):
		return Unknown
	case errors.Is(err, qwetty.ErrChannelDisconnected): // advised as a retry, but a run cannot wait for a person
		return Failed
	case action == qwetty.ActionRetry, action == qwetty.ActionBlocked:
		return Pending
	case errors.Is(err, qwetty.ErrNotFound):
		return NoChat
	default:
		return Failed
	}
}

// isUnfinished reports whether an error of Notified says that the key is free, or that its
// attempt is still to be settled.
func isUnfinished(err error) bool {
	return errors.Is(err, qwetty.ErrNotSent) || errors.Is(err, qwetty.ErrOutcomeUnknown)
}

func (r row) result(status Status, m *qwetty.Message, err error) Result {
	if status == Sent || status == Pending {
		err = nil
	}
	return Result{Recipient: r.Recipient, Status: status, Message: m, Err: err}
}
