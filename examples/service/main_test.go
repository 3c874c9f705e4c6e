package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for the shop's, which saves a build.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_SHOP") != "" {
		main()
		return
	}
	m.Run()
}

func TestTheShopAnswersACustomerOfQwettyMock(t *testing.T) {
	dir := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "github.com/qwetty-go/qwetty/cmd/qwetty-mock").CombinedOutput()
	if err != nil {
		t.Fatalf("building qwetty-mock: %v\n%s", err, out)
	}
	env := []string{"RUN_AS_SHOP=1", "QWETTY_WEBHOOK_SECRET=test-secret"}
	webhookAddr := freeAddr(t)
	server := start(t, env, filepath.Join(dir, "qwetty-mock"), "-port", "0", "-empty", "-webhook", "http://"+webhookAddr+"/webhook")
	baseURL, key := server.await("QWETTY_BASE_URL="), server.await("QWETTY_API_KEY=")

	control := func(method, route, body string, reply any) {
		t.Helper()
		req, err := http.NewRequestWithContext(t.Context(), method, strings.TrimSuffix(baseURL, "/api/v1")+route, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Authorization", "Bearer "+key)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		err = json.NewDecoder(resp.Body).Decode(reply)
		if err != nil || resp.StatusCode != http.StatusOK {
			t.Fatalf("%s: got %s and error %v, want 200", route, resp.Status, err)
		}
	}
	control("POST", "/mock/templates", `{"name":"order_update","content":"Order {{order}}: {{status}}"}`, &struct{}{})
	control("POST", "/mock/chats", `{"id":"ana","platformId":"6281234567890","channel":{"type":"WHATSAPP"}}`, &struct{}{})

	env = append(env, "QWETTY_BASE_URL="+baseURL, "QWETTY_API_KEY="+key)
	shop := start(t, env, os.Args[0], "-db", filepath.Join(dir, "shop.db"), "-orders", "127.0.0.1:0", "-webhook", webhookAddr)
	shop.await("/webhook")

	var received struct{ WebhookStatus int }
	control("POST", "/mock/chats/ana/receive", `{"text":"Where is my order?"}`, &received)
	if received.WebhookStatus != http.StatusOK {
		t.Fatalf("the webhook answered %d, want 200", received.WebhookStatus)
	}
	shop.await("INFO sent")
	shop.interrupt()

	var sent []struct{ ChatID, Content string }
	control("GET", "/mock/sent", "", &sent)
	if len(sent) != 1 || sent[0].ChatID != "ana" || sent[0].Content != answer {
		t.Errorf("got %+v, want one answer to ana", sent)
	}
}

func TestTheDemoAnswersAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	env := []string{"RUN_AS_SHOP=1", "QWETTY_API_KEY=", "TMPDIR=" + dir}
	shop := start(t, env, os.Args[0], "-orders", "127.0.0.1:0", "-webhook", "127.0.0.1:0")
	shop.await("INFO sent")
	shop.interrupt()
	left, err := os.ReadDir(dir)
	if err != nil || len(left) > 0 {
		t.Errorf("got the files %v and error %v, want neither", left, err)
	}
}

func TestTheDemoRefusesARealLedger(t *testing.T) {
	env := []string{"RUN_AS_SHOP=1", "QWETTY_API_KEY="}
	start(t, env, os.Args[0], "-db", filepath.Join(t.TempDir(), "shop.db")).await("set both QWETTY_API_KEY and -db")
}

type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

// start runs a program until the test ends, or for a minute if the test hangs.
func start(t *testing.T, env []string, program string, args ...string) *process {
	ctx, kill := context.WithTimeout(t.Context(), time.Minute)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.StdoutPipe()
	if err == nil {
		cmd.Stderr = cmd.Stdout
		err = cmd.Start()
	}
	t.Cleanup(func() {
		kill()
		_ = cmd.Wait()
	})
	if err != nil {
		t.Fatal(err)
	}
	return &process{t: t, cmd: cmd, lines: bufio.NewScanner(io.TeeReader(output, t.Output()))}
}

// await reads the output up to text, and returns the rest of that line.
func (p *process) await(text string) string {
	p.t.Helper()
	for p.lines.Scan() {
		_, rest, found := strings.Cut(p.lines.Text(), text)
		if found {
			return rest
		}
	}
	p.t.Fatalf("%s ended without printing %q", p.cmd.Path, text)
	return ""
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

// freeAddr is needed because each process must know the other's address at its start.
func freeAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
