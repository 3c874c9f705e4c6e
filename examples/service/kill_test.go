package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qwetty-go/qwetty/internal/testkit"
)

// The load needs more than the limit of a minute, so replicas that did not share it would get a 429.
func TestTwoReplicasOnPostgresSurviveAKill(t *testing.T) {
	t.Parallel()
	const customers = 12
	dsn := testkit.StartPostgres(t)
	orders, webhooks := []string{testkit.FreeAddr(t), testkit.FreeAddr(t)}, []string{testkit.FreeAddr(t), testkit.FreeAddr(t)}
	var deliveries atomic.Int64
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(post("http://"+webhooks[deliveries.Add(1)%2]+"/webhook", r.Header, body))
	}))
	defer balancer.Close()
	w := startWorld(t, balancer.URL)
	var all []*process
	replica := func(i int) *process {
		all = append(all, start(t, append(w.env, "RUN_AS_SHOP=in a hurry"), os.Args[0], "-db", dsn, "-orders", orders[i], "-webhook", webhooks[i]))
		return all[len(all)-1]
	}
	ready := func(p *process) {
		p.await("/orders")
		p.await("/webhook")
	}
	first, second := replica(0), replica(1) // both migrate the empty database
	ready(first)
	ready(second)

	want := map[string]int{}
	serve := func(n, replica int) {
		chat, number := fmt.Sprint("chat", n), fmt.Sprint(6281200000000+n)
		w.control("POST", "/mock/chats", fmt.Sprintf(`{"id":%q,"platformId":%q,"channel":{"type":"WHATSAPP"}}`, chat, number))
		w.control("POST", "/mock/chats/"+chat+"/receive", `{"text":"Where is my order?"}`)
		for range 1 + n%4/3 { // every fourth is posted twice
			order := fmt.Sprintf(`{"id":"%d","phone":%q,"status":"shipped"}`, n, number)
			if got := post("http://"+orders[replica]+"/orders", http.Header{}, []byte(order)); got != http.StatusAccepted {
				t.Fatalf("order %d: got %d, want 202", n, got)
			}
		}
		want[chat+" "+answer], want[fmt.Sprintf("%s Your order %d is shipped.", chat, n)] = 1, 1
	}

	w.control("POST", "/mock/faults", `{"op":"SendMessage","fault":"Slow","duration":"2s","times":12}`)
	db, err := openDatabase(dsn)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for n := range customers / 2 {
		serve(n, n%2)
	}
	hasSends := testkit.Eventually(func() bool { return w.control("GET", "/mock/sent", "").Get("#").Int() >= 6 })
	_, _ = first.cmd.Process.Kill(), second.cmd.Process.Kill() // either may have the jobs
	_, _ = first.cmd.Wait(), second.cmd.Wait()
	ready(replica(1))
	for n := customers / 2; n < customers; n++ { // half of these events are lost
		serve(n, 1)
	}
	ready(replica(0))
	w.control("POST", "/mock/redeliver", "")
	awaitJobs(t, db, "")

	got := map[string]int{}
	for _, sent := range w.control("GET", "/mock/sent", "").Array() {
		got[sent.Get("chatId").Str+" "+sent.Get("content").Str]++
	}
	if !maps.Equal(got, want) {
		t.Errorf("got the messages %v, want each of these once: %v", got, want)
	}
	var rescued int
	err = db.QueryRow(`SELECT count(*) FROM river_job WHERE CAST(errors AS TEXT) LIKE '%rescued%'`).Scan(&rescued)
	t.Logf("%d messages, and %d jobs rescued", len(got), rescued)
	if err != nil || rescued == 0 || !hasSends {
		t.Errorf("%d jobs were rescued (%v), want a kill in the middle of the work", rescued, err)
	}
	var logs string
	for _, p := range all {
		logs += p.output.String()
	}
	wasLimited := strings.Contains(logs, "no request can be sent") || strings.Contains(logs, "reason=rate-limit")
	if !wasLimited || strings.Contains(logs, "status=429") {
		t.Error("want the limit reached, and no 429")
	}
}

// post returns the status, or 502 if no answer came.
func post(url string, header http.Header, body []byte) int {
	req, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	req.Header, req.Close = header, true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return http.StatusBadGateway
	}
	defer resp.Body.Close()
	return resp.StatusCode
}
