package main

import (
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// TestMain lets the test binary stand in for the shop's, which saves a build.
func TestMain(m *testing.M) {
	switch os.Getenv("RUN_AS_SHOP") {
	case "":
		if zone := os.Getenv("TEST_ZONE"); zone != "" { // TZ would not work on Windows
			local, err := time.LoadLocation(zone)
			if err != nil {
				log.Fatal(err)
			}
			time.Local = local
		}
		pollInterval = 100 * time.Millisecond
		m.Run()
	case "in a hurry": // so that the jobs of a killed process are rescued and settled within the test
		flag.Parse()
		jobTimeout = 20 * time.Second
		log.Fatal(run(qwetty.WithAttemptTimeout(3*time.Second), qwetty.WithSettleTime(3*time.Second)))
	default:
		main()
	}
}

// A world is a running qwetty-mock, and the environment of a shop that uses it.
type world struct {
	t            *testing.T
	baseURL, key string
	env          []string
}

func startWorld(t *testing.T, webhookURL string) *world {
	dir := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "github.com/qwetty-go/qwetty/cmd/qwetty-mock").CombinedOutput()
	if err != nil {
		t.Fatalf("building qwetty-mock: %v\n%s", err, out)
	}
	w := &world{t: t, env: []string{"QWETTY_WEBHOOK_SECRET=test-secret"}}
	server := start(t, w.env, filepath.Join(dir, "qwetty-mock"), "-port", "0", "-empty", "-webhook", webhookURL)
	w.baseURL, w.key = server.await("QWETTY_BASE_URL="), server.await("QWETTY_API_KEY=")
	w.env = append(w.env, "QWETTY_BASE_URL="+w.baseURL, "QWETTY_API_KEY="+w.key)
	w.control("POST", "/mock/templates", `{"name":"order_update","content":"Order {{order}}: {{status}}"}`)
	return w
}

func (w *world) control(method, route, body string) gjson.Result {
	w.t.Helper()
	req, err := http.NewRequestWithContext(w.t.Context(), method, strings.TrimSuffix(w.baseURL, "/api/v1")+route, strings.NewReader(body))
	if err != nil {
		w.t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+w.key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		w.t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		w.t.Fatalf("%s: got %s and error %v, want 200", route, resp.Status, err)
	}
	return gjson.ParseBytes(reply)
}

func TestTheShopAnswersACustomerOfQwettyMock(t *testing.T) {
	t.Parallel()
	webhookAddr := testkit.FreeAddr(t)
	w := startWorld(t, "http://"+webhookAddr+"/webhook")
	w.control("POST", "/mock/chats", `{"id":"ana","platformId":"6281234567890","channel":{"type":"WHATSAPP"}}`)
	shop := start(t, append(w.env, "RUN_AS_SHOP=1"), os.Args[0], "-db", filepath.Join(t.TempDir(), "shop.db"), "-orders", "127.0.0.1:0", "-webhook", webhookAddr)
	shop.await("/webhook")

	if got := w.control("POST", "/mock/chats/ana/receive", `{"text":"Where is my order?"}`).Get("webhookStatus").Int(); got != http.StatusOK {
		t.Fatalf("the webhook answered %d, want 200", got)
	}
	shop.await("INFO sent")
	shop.interrupt()
	if got := w.control("GET", "/mock/sent", ""); got.Get("#").Int() != 1 || got.Get("0.chatId").Str != "ana" || got.Get("0.content").Str != answer {
		t.Errorf("got %s, want one answer to ana", got)
	}
}

func TestTheDemoAnswersSendsANoticeAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	env := []string{"RUN_AS_SHOP=1", "QWETTY_API_KEY=", "TMPDIR=" + dir}
	shop := start(t, env, os.Args[0], "-orders", "127.0.0.1:0", "-webhook", "127.0.0.1:0")
	shop.await(`INFO sent job="answer`)
	shop.await("/orders")
	url := regexp.MustCompile(`http://\S+/orders`).FindString(shop.output.String())
	if got := post(url, http.Header{}, []byte(`{"id":"1001","phone":"+62 000 0000 0240","status":"shipped"}`)); got != http.StatusAccepted {
		t.Fatalf("the order got %d, want 202", got)
	}
	shop.await(`INFO sent job="order`)
	shop.interrupt()
	left, err := os.ReadDir(dir)
	if err != nil || len(left) > 0 {
		t.Errorf("got the files %v and error %v, want neither", left, err)
	}
}

func TestTheDemoRefusesARealDatabase(t *testing.T) {
	env := []string{"RUN_AS_SHOP=1", "QWETTY_API_KEY="}
	start(t, env, os.Args[0], "-db", filepath.Join(t.TempDir(), "shop.db")).await("-db needs QWETTY_API_KEY")
}

type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	output testkit.Buffer
}

// start runs a program until the test ends.
func start(t *testing.T, env []string, program string, args ...string) *process {
	p := &process{t: t, cmd: exec.CommandContext(t.Context(), program, args...)}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), &p.output, &p.output
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = p.cmd.Wait()
		if t.Failed() {
			t.Logf("%s printed:\n%s", program, &p.output)
		}
	})
	return p
}

// await waits for text in the output, and returns the rest of that line.
func (p *process) await(text string) (rest string) {
	p.t.Helper()
	if !patiently(func() bool { return strings.Contains(p.output.String(), text) }) {
		p.t.Fatalf("%s did not print %q", p.cmd.Path, text)
	}
	_, rest, _ = strings.Cut(p.output.String(), text)
	rest, _, _ = strings.Cut(rest, "\n")
	return rest
}

// interrupt presses Ctrl-C, and wants a clean exit. Windows has no such signal.
func (p *process) interrupt() {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		return
	}
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		p.t.Fatal(err)
	}
	if err := p.cmd.Wait(); err != nil {
		p.t.Errorf("after an interrupt: got %v, want a clean exit", err)
	}
}

// patiently is for what may need a free slot, or a new leader of River.
func patiently(isDone func() bool) bool {
	for range 12 {
		if testkit.Eventually(isDone) {
			return true
		}
	}
	return false
}
