package qwettyredis_test

import (
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/qwettyredis"
)

const messageEvent = `{"event":"message","data":{"id":"m1"}}`

// Without a timeout, the first delivery would wait for the pause to end, and get a
// 200. Without a release, its claim would block the later ones for 30 seconds.
func TestAClaimThatRedisStallsOnIsGivenBack(t *testing.T) {
	addr := testkit.StartRedis(t)
	h := newHandler(t, dial(t, addr))
	deliver(h, `{"event":"loads the scripts"}`)
	runs := countRuns(h)
	if err := dial(t, addr).ClientPause(t.Context(), 3*time.Second).Err(); err != nil {
		t.Fatal(err)
	}
	during := deliver(h, messageEvent)
	recovered := testkit.Eventually(func() bool { return deliver(h, messageEvent) == 200 })
	if during != 503 || !recovered || *runs != 1 {
		t.Errorf("status %d during the stall, a 200 later: %t, %d runs; want 503, true and 1", during, recovered, *runs)
	}
}

// useStoreAndLedger runs every script of the store and the ledger.
func useStoreAndLedger(t *testing.T, rdb redis.Scripter) {
	store := qwettyredis.NewStore(rdb, "shop")
	for _, handled := range []bool{false, true} {
		finish, err := store.Claim(t.Context(), "id", time.Hour)
		if err != nil {
			t.Fatalf("Claim: got %v, want no error", err)
		}
		if err := finish(handled); err != nil {
			t.Fatalf("finish(%t): got %v, want no error", handled, err)
		}
	}
	ledger := qwettyredis.NewLedger(rdb, "shop")
	ledgertest.Run(t, ledger, ledger, nil)
}

func TestTheDocumentedCommandsAreEnoughForTheStoreAndTheLedger(t *testing.T) {
	addr := testkit.StartRedis(t)
	err := dial(t, addr).ACLSetUser(t.Context(), "shop", "on", ">password", "~qwetty:*", "+eval", "+evalsha", "+get", "+set", "+del").Err()
	if err != nil {
		t.Fatal(err)
	}
	rdb := redis.NewClient(&redis.Options{Addr: addr, Username: "shop", Password: "password"})
	defer rdb.Close()
	useStoreAndLedger(t, rdb)
}

// Even a cluster of one node refuses a script whose keys are in different slots.
func TestTheStoreAndTheLedgerWorkInACluster(t *testing.T) {
	testkit.NeedServers(t)
	addr := testkit.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	_, busPort, _ := net.SplitHostPort(testkit.FreeAddr(t))
	testkit.StartServer(t, addr, "redis-server", "--bind", host, "--port", port, "--save", "", "--dir", t.TempDir(),
		"--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", host)
	node := dial(t, addr)
	if err := node.ClusterAddSlotsRange(t.Context(), 0, 16383).Err(); err != nil {
		t.Fatal(err)
	}
	if !testkit.Eventually(func() bool { return node.Exists(t.Context(), "key").Err() == nil }) {
		t.Fatal("the cluster did not start")
	}
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	defer rdb.Close()
	useStoreAndLedger(t, rdb)
}
