package qwetty

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// Post implements once.Caller.
func (o *onceCall) Post(ctx context.Context, chatID string) error {
	checkChannel := sync.OnceValue(func() error { return o.checkChannel(ctx, chatID) })
	p, err := o.postChoice(ctx, chatID)
	// Qwetty knows the 24 hours better than we do: the times that we read may be wrong.
	templateMayPass := errors.Is(err, ErrSendFailed) || isRefusedSend(err) && !errors.Is(checkChannel(), ErrChannelDisconnected)
	if templateMayPass && p.Content != "" && o.fallback != nil {
		o.choose = always(*o.fallback)
		_, err = o.postChoice(ctx, chatID)
	}
	if isRefusedSend(err) && checkChannel() != nil {
		return &callError{route: sendMessage.name, last: o.lastFailure, stop: checkChannel()}
	}
	return err
}

func isRefusedSend(err error) bool {
	end, status := find[*callError](err), statusOf(err)
	isSend := end != nil && end.route == sendMessage.name
	return isSend && (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity)
}

// checkChannel returns nil if a refusal stands, and otherwise why the job should be kept.
// It reads the chat, as the words of a refusal are not documented.
func (o *onceCall) checkChannel(ctx context.Context, chatID string) error {
	var chat Chat
	err := o.reader().fetchInto(ctx, getChat.with(chatID).fresh(), nil, &chat)
	switch {
	case err == nil && !chat.isConnected():
		return ErrChannelDisconnected
	case failsForNow(err) && !isProxys404(err): // this route is inferred, and may not exist
		return once.Temporary(fmt.Errorf("the chat's channel could not be checked: %w", err))
	default:
		return nil
	}
}

// postChoice chooses the message and sends it. If the choice expires in the wait for a slot, it chooses again.
func (o *onceCall) postChoice(ctx context.Context, chatID string) (MessageSendParams, error) {
	for {
		p, until, err := o.choose(ctx, chatID)
		if err != nil {
			return p, err
		}
		err = o.post(ctx, chatID, p, until)
		if !errors.Is(err, errChoiceExpired) {
			return p, o.reader().explainNotFound(ctx, chatID, err)
		}
	}
}

var errChoiceExpired = errors.New("the choice of the message has expired")

func (o *onceCall) post(ctx context.Context, chatID string, p MessageSendParams, until time.Time) error {
	r, err := o.newRequest(sendMessage.with(chatID), nil, p)
	if err != nil {
		return err
	}
	var m Message
	h := handler{
		decode: func(d *wire.Decoder, reply *wire.Reply) error { return d.Data(reply, &m) },
		beforeSend: func(ctx context.Context) error {
			if !until.IsZero() && !o.clock.Now().Before(until) {
				return errChoiceExpired
			}
			return o.job.Begin(ctx, p.draft())
		},
		afterSend: func(ctx context.Context, a attempt) {
			o.lastReply = a.reply
			if a.failed != nil {
				o.lastFailure = a.failed.cause
				o.job.End(ctx, once.Exchange{}, nil, a.failed.doubtful)
				return
			}
			o.seen = []Message{m}
			evidence := m.evidence()
			o.job.End(ctx, exchangeOf(a.reply), &evidence, false)
		},
		earlierAttempts: o.job.Attempts,
		timeAtStart:     o.timeAtStart,
	}
	_, _, err = o.send(ctx, r, h)
	if err == nil && m.evidence().Failed {
		return ErrSendFailed
	}
	return err
}
