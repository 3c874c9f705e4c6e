package once

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/ledger"
)

// The end of an attempt is written up to recordTries times, within recordTimeout. The wait
// before each further try is recordBackoff longer.
const (
	recordTimeout = 5 * time.Second
	recordTries   = 3
	recordBackoff = 20 * time.Millisecond
)

// A Caller makes a job's requests.
type Caller interface {
	// Post sends, and retries what was surely not carried out. Around each attempt it
	// calls the job's Begin and End.
	Post(ctx context.Context, chatID string) error
	// Look reads one page of this limit or, with isEnough, on until that is true. A look
	// without isEnough may return nothing in place of an error, as another one follows.
	Look(ctx context.Context, chatID string, limit int, isEnough func(Look) bool) (Look, error)
	// Template returns a template's text, or "" if it may not be read. Unless it
	// insists, it returns "" if the server fails, too.
	Template(ctx context.Context, id string, insist bool) (string, error)
	// SeesChat reports whether the chat exists for the caller's API key.
	SeesChat(ctx context.Context, chatID string) (bool, error)
	// TakePermit waits until the job may make the reads that prepare its send.
	TakePermit(context.Context) error
	// Interrupted returns why the job must stop waiting, or nil.
	Interrupted(context.Context) error
	// OnWait is told of a wait for a look or, with 0, for an earlier call to the chat.
	// It must return the permit, which the calls that the job waits for may need.
	OnWait(context.Context, time.Duration)
	// OnLostRecord is told why the end of an attempt was not recorded.
	OnLostRecord(context.Context, error)
}

// A Job is one call that sends under a key.
type Job struct {
	Sender *Sender
	Caller Caller
	Clock  clock.Call
	Key    string
	// Owner names the caller's credentials in a pin. Only Notify and Notified need it.
	Owner string
	// Drafts are the messages that the job may send.
	Drafts                     []Draft
	LowPriority                bool
	MaxAttempts                int
	AttemptTimeout, SettleTime time.Duration
	// Attempts counts the job's POSTs.
	Attempts int

	book      *book
	pin       *pin   // nil unless the job is a Notify
	passed    []*pin // the pins before it in its row
	attemptID string
	ended     Outcome   // of the last attempt, which the ledger may lack
	recordErr error     // why it does
	announced time.Time // the end of the last wait that the caller was told of
}

// Send returns once the key is final in this chat. With an error, the outcome is
// Open if the key has an attempt to settle, and otherwise NotSent.
func (j *Job) Send(ctx context.Context, chatID string) (Outcome, error) {
	j.book, j.ended = newBook(j.Sender.ledger, chatID, j.Key), Outcome{}
	place := j.Sender.lines.Join(line{chatID, j.LowPriority}, j.Clock)
	defer place.Leave()
	for {
		isFirst := place.IsFirst() // ask before loading, so that the records show all that the earlier calls did
		err := j.book.load(ctx)
		switch {
		case err != nil, j.book.outcome().IsFinal():
		case !isFirst:
			err = j.waitInLine(ctx, place)
		case j.book.chat.Attempt.State == Open:
			err = j.settle(ctx)
		case j.Attempts >= j.MaxAttempts:
			err = errNoAttemptsLeft
		default:
			err = j.post(ctx)
		}
		switch outcome := j.book.outcome(); {
		case j.ended.State == Sent:
			return j.ended, nil
		case outcome.IsFinal():
			return outcome, nil
		case err != nil:
			return outcome, err
		}
	}
}

// Prepare must come before each read that prepares the send. It may wait for a long time.
func (j *Job) Prepare(ctx context.Context) error {
	if err := j.Caller.TakePermit(ctx); err != nil {
		return err
	}
	return j.Sender.ledger.checkWrites(ctx)
}

func (j *Job) waitInLine(ctx context.Context, place clock.Place[line]) error {
	j.Caller.OnWait(ctx, 0)
	for !place.IsFirst() && j.Caller.Interrupted(ctx) == nil {
		j.Clock.Park(ctx, clock.Forever)
	}
	return j.Caller.Interrupted(ctx)
}

// post returns nil if the job can go on.
func (j *Job) post(ctx context.Context) error {
	j.ended, j.recordErr = Outcome{}, nil
	err := j.Caller.Post(ctx, j.book.chatID)
	switch {
	case err == nil, j.ended.State == Open:
		return nil
	case j.recordErr != nil: // the attempt is still open in the ledger, so the key is not free
		return fmt.Errorf("%w, after: %w", j.recordErr, err)
	case errors.Is(err, errTaken):
		return nil
	default:
		return err
	}
}

// Begin records an attempt. It runs once the slot is granted, so that a crash in the
// queue costs nothing. After an error, nothing may be sent.
func (j *Job) Begin(ctx context.Context, d Draft) error {
	now := j.Clock.Now().Round(0) // records are compared by the wall clock
	j.attemptID = rand.Text()
	err := j.book.begin(ctx, Attempt{
		Outcome: Outcome{Message: d.Hash(j.book.chatID)}, ID: j.attemptID, Process: j.Sender.process,
		Content: d.content(j.book.chatID), Start: now, End: now.Add(j.AttemptTimeout), Settle: j.SettleTime,
	})
	if err == nil && j.pin != nil {
		err = j.swapPin(ctx, j.book.chatID, Hash(j.book.chatID, j.draftHashes(j.book.chatID)...))
	}
	// Others judge the attempt by its recorded end, so it must not leave after that. Its timer
	// would not stop it, as timers stand still while the machine sleeps.
	if err == nil && j.Clock.Now().Sub(now) >= j.AttemptTimeout {
		err = ledger.Failed(errors.New("recording the attempt took longer than its timeout"))
	}
	if err != nil && !errors.Is(err, errTaken) { // the record may be there, and would hold up the chat
		_ = j.record(ctx, j.book.load, func(c *Chat) { c.Attempt.State = NotSent })
	}
	return err
}

// End records what became of the attempt: it was answered with this message, it was
// refused, or it is in doubt.
func (j *Job) End(ctx context.Context, e Exchange, m *Message, isDoubtful bool) {
	j.Attempts++
	j.ended = Outcome{State: NotSent, Message: j.book.chat.Attempt.Message}
	switch {
	case isDoubtful:
		j.ended.State = Open
	case m != nil && !m.Failed:
		j.ended.State, j.ended.MessageID = Sent, m.ID
	}
	if m != nil && !m.Time.IsZero() {
		skew := e.rowSkew(m.Time)
		j.Sender.rowSkew.Store(&skew)
	}
	now := j.Clock.Now().Round(0)
	j.recordErr = j.record(ctx, func(context.Context) error { return nil }, func(c *Chat) {
		c.Attempt.Outcome, c.Attempt.End, c.Attempt.Ended = j.ended, now, true
		c.RowSkew = j.rowSkew(*c)
		if m != nil {
			c.remember(m.ID)
		}
	})
}

// rowSkew returns what this process knows of the clock that dates messages, or else what the record does.
func (j *Job) rowSkew(c Chat) time.Duration {
	if skew := j.Sender.rowSkew.Load(); skew != nil {
		return *skew
	}
	return c.RowSkew
}

// record changes this job's attempt, even if the caller has gone. If that fails the
// attempt stays open, and whoever comes next settles it.
func (j *Job) record(ctx context.Context, first func(context.Context) error, change func(*Chat)) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	for try := range recordTries {
		if clock.Sleep(ctx, j.Clock, time.Duration(try)*recordBackoff, context.Context.Err) != nil {
			break
		}
		if err = first(ctx); err == nil {
			_, err = j.book.update(ctx, j.attemptID, func(c *Chat) bool {
				change(c)
				return true
			})
		}
		if err == nil {
			return nil
		}
	}
	j.Caller.OnLostRecord(ctx, err)
	return err
}
