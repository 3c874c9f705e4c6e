package qwettyredis

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledger"
)

// NewLedger returns a ledger that all clients with this name on this Redis
// share. With a [redis.Ring], every call fails.
//
// A write that Redis loses can cause a duplicate message. So set appendonly to
// yes, appendfsync to always and maxmemory-policy to noeviction. A failover can
// still lose the latest writes, as Redis replicates them after it confirms them.
func NewLedger(rdb redis.Scripter, name string) qwetty.Ledger {
	return &redisLedger{rdb: rdb, prefix: ledger.Key("ledger", name) + ":"}
}

// A redisLedger stores "1:<swap id>:<value>", where 1 is the format. go-redis may run a
// script again after a lost reply: the swap id lets the second run see that the
// first one worked.
type redisLedger struct {
	rdb    redis.Scripter
	prefix string
}

var (
	// Reading is a script too, because a plain GET may go to a replica that is behind.
	ledgerGetScript = redis.NewScript(`return {redis.call('GET', KEYS[1]) or ''}`)
	// The arguments are ":<old value>", the new record, and its lifetime in
	// milliseconds. An empty string stands for an absent value or record.
	ledgerSwapScript = redis.NewScript(`
		local record = redis.call('GET', KEYS[1])
		if record == ARGV[2] then return {'swapped'} end
		local value = ''
		if record then value = string.sub(record, string.find(record, ':', 3, true) or 1) end
		if value ~= ARGV[1] then return {'differs'} end
		if ARGV[2] == '' then
			redis.call('DEL', KEYS[1])
		else
			redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
		end
		return {'swapped'}`)
)

// Validate lets [qwetty.NewClient] fail at startup.
func (l *redisLedger) Validate() error { return checkClient(l.rdb) }

func (l *redisLedger) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := runScript(ctx, l.rdb, ledgerGetScript, l.prefix+key)
	if err != nil || reply[0] == "" {
		return nil, err
	}
	parts := strings.SplitN(reply[0], ":", 3)
	if len(parts) != 3 || parts[0] != "1" {
		return nil, ledger.Damaged(key)
	}
	return []byte(parts[2]), nil
}

func (l *redisLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	record := ""
	if next != nil {
		record = "1:" + rand.Text() + marked(next)
	}
	reply, err := runScript(ctx, l.rdb, ledgerSwapScript, l.prefix+key, marked(old), record, lifetime(keep))
	return err == nil && reply[0] == "swapped", err
}
