package ledger

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/qwettyredis"
)

// A storage is one empty ledger. Each call connects to it as another process would.
type storage func(*testing.T) qwetty.Ledger

// A backend makes storages.
type backend func(*testing.T) storage

func inMemory(*testing.T) storage {
	l := qwetty.NewMemoryLedger()
	return func(*testing.T) qwetty.Ledger { return l }
}

func inSQLite(t *testing.T) storage {
	d := database{"sqlite", "file:" + filepath.Join(t.TempDir(), "ledger.db") + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)"}
	return func(t *testing.T) qwetty.Ledger { return newLedger(t, d.open(t), "ledger") }
}

var storages atomic.Int64

func startPostgres(t *testing.T) backend {
	return database{"pgx", testkit.StartPostgres(t)}.backend(4)
}

func startMariaDB(t *testing.T) backend {
	return database{"mysql", testkit.StartMariaDB(t)}.backend(4)
}

// backend gives each storage its own table, and each process a pool of that size.
func (d database) backend(poolSize int) backend {
	return func(*testing.T) storage {
		table := fmt.Sprint("ledger", storages.Add(1))
		return func(t *testing.T) qwetty.Ledger {
			db := d.open(t)
			db.SetMaxOpenConns(poolSize)
			db.SetMaxIdleConns(poolSize)
			return newLedger(t, db, table)
		}
	}
}

func startRedis(t *testing.T) backend {
	addr := testkit.StartRedis(t)
	return func(*testing.T) storage {
		name := fmt.Sprint("ledger", storages.Add(1))
		return func(t *testing.T) qwetty.Ledger { return qwettyredis.NewLedger(dialRedis(t, addr), name) }
	}
}

func dialRedis(t *testing.T, addr string) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func onEveryBackend(t *testing.T, test func(*testing.T, backend)) {
	t.Run("memory", func(t *testing.T) { test(t, inMemory) })
	t.Run("a ledger that keeps expired values", func(t *testing.T) {
		test(t, func(*testing.T) storage {
			l := hoarder{qwetty.NewMemoryLedger()}
			return func(*testing.T) qwetty.Ledger { return l }
		})
	})
	t.Run("SQLite", func(t *testing.T) { test(t, inSQLite) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, startPostgres(t)) })
	t.Run("MariaDB", func(t *testing.T) { test(t, startMariaDB(t)) })
	t.Run("Redis", func(t *testing.T) { test(t, startRedis(t)) })
}

type hoarder struct{ qwetty.Ledger }

func (h hoarder) Swap(ctx context.Context, key string, old, next []byte, _ time.Duration) (bool, error) {
	return h.Ledger.Swap(ctx, key, old, next, 100*365*24*time.Hour)
}

var errDown = errors.New("the database is down")

// A watched ledger counts its writes, and can fail or stall.
type watched struct {
	qwetty.Ledger
	isDown atomic.Bool
	writes atomic.Int64
	keys   sync.Map
	// aroundSwap, if set, runs in place of the next Swap.
	aroundSwap atomic.Pointer[func(swap func())]
}

func (w *watched) Get(ctx context.Context, key string) ([]byte, error) {
	if w.isDown.Load() {
		return nil, errDown
	}
	return w.Ledger.Get(ctx, key)
}

func (w *watched) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (swapped bool, err error) {
	if w.isDown.Load() {
		return false, errDown
	}
	if around := w.aroundSwap.Swap(nil); around != nil {
		go (*around)(func() { _, _ = w.Ledger.Swap(context.WithoutCancel(ctx), key, old, next, keep) })
		<-ctx.Done()
		return false, ctx.Err()
	}
	if swapped, err = w.Ledger.Swap(ctx, key, old, next, keep); swapped {
		w.writes.Add(1)
		w.keys.Store(key, true)
	}
	return swapped, err
}

// onlyKey returns the one key that was written.
func (w *watched) onlyKey(t *testing.T) (key string) {
	t.Helper()
	for k := range w.keys.Range {
		if key != "" {
			t.Fatalf("the keys %q and %q were written, want one", key, k)
		}
		key = k.(string)
	}
	return key
}

// damagedValues are records that no release wrote.
var damagedValues = []string{"", "{", "null", "[]", "{}", `{"format":2}`, `{"format":1,"spent":{"1":-1},"cooling":7,"state":"lost"}`}

// withDamage calls check with each damaged value under the key, which must stay as it is.
func withDamage(t *testing.T, l qwetty.Ledger, key string, check func(damage string)) {
	t.Helper()
	for _, damage := range damagedValues {
		old, err := l.Get(t.Context(), key)
		if err == nil {
			_, err = l.Swap(t.Context(), key, old, []byte(damage), time.Hour)
		}
		if err != nil {
			t.Fatal(err)
		}
		check(damage)
		if got, err := l.Get(t.Context(), key); string(got) != damage || got == nil {
			t.Errorf("the record %q became %q (%v), want it untouched", damage, got, err)
		}
	}
}
