package qwettyredis

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
)

// NewLedger returns a ledger for [qwetty.MessageService.SendOnce] that all clients
// with this name on this Redis share. With a [redis.Ring], every call fails.
//
// A write that Redis loses can cause a duplicate message. So set appendonly to
// yes, appendfsync to always and maxmemory-policy to noeviction. A failover can
// still lose the latest writes, as Redis replicates them after it confirms them.
func NewLedger(rdb redis.Scripter, name string) qwetty.Ledger {
	return &ledger{rdb: rdb, prefix: keyFor("ledger", name) + ":"}
}

// A ledger stores "1:<swap id>:<value>", where 1 is the format. go-redis may run a
// script again after a lost reply: the swap id lets the second run see that the
// first one worked.
type ledger struct {
	rdb    redis.Scripter
	prefix string
}

var (
	// Reading is a script too, because a plain GET may go to a replica that is behind.
	ledgerGetScript = redis.NewScript(`return redis.call('GET', KEYS[1]) or ''`)
	// The arguments are ":<old value>", the new record, and its lifetime in
	// milliseconds. An empty string stands for an absent value or record.
	ledgerSwapScript = redis.NewScript(`
		local record = redis.call('GET', KEYS[1])
		if record == ARGV[2] then return 'swapped' end
		local value = ''
		if record then value = string.sub(record, string.find(record, ':', 3, true) or 1) end
		if value ~= ARGV[1] then return 'differs' end
		if ARGV[2] == '' then
			redis.call('DEL', KEYS[1])
		else
			redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
		end
		return 'swapped'`)
)

// Validate lets [qwetty.NewClient] fail at startup.
func (l *ledger) Validate() error { return checkClient(l.rdb) }

func (l *ledger) Get(ctx context.Context, key string) ([]byte, error) {
	record, err := runScript(ctx, l.rdb, ledgerGetScript, []string{l.prefix + key})
	if err != nil || record == "" {
		return nil, err
	}
	parts := strings.SplitN(record, ":", 3)
	if len(parts) != 3 || parts[0] != "1" {
		return nil, errors.New("qwettyredis: a ledger record is damaged, or a newer version of this package wrote it")
	}
	return []byte(parts[2]), nil
}

func (l *ledger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	var expected, record string
	if old != nil {
		expected = ":" + string(old)
	}
	if next != nil {
		record = "1:" + rand.Text() + ":" + string(next)
	}
	lifetime := max(keep.Milliseconds(), 0) + 1 // rounded up, and Redis refuses 0
	reply, err := runScript(ctx, l.rdb, ledgerSwapScript, []string{l.prefix + key}, expected, record, lifetime)
	return reply == "swapped", err
}
