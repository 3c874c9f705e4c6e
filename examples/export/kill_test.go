//go:build linux || darwin

package main

import (
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func TestMain(m *testing.M) {
	switch testkit.Role() {
	case "":
		os.Exit(m.Run())
	case "full disk":
		// As on a full disk, a write is cut short in the middle of a line.
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 40_000, Max: 40_000}); err != nil {
			log.Fatal(err)
		}
	}
	main()
}

// stopAt runs the real process, and calls stop at its nth request.
func (s *shop) stopAt(t *testing.T, n int64, stop func(*os.Process)) (output string, err error) {
	var out testkit.Buffer
	var requests atomic.Int64
	cmd, started := testkit.Child(t, "export", s.args()...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = &out, &out
	s.OnRequest(func(mock.Request) {
		if requests.Add(1) == n {
			<-started
			stop(cmd.Process)
		}
	})
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	close(started)
	err = cmd.Wait()
	return out.String(), err
}

func TestKill9(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	kills := 0
	for range 4 {
		s := newShop(t)
		for {
			// The delay spreads the kills over the writes that follow a reply.
			n, delay := 2+rng.Int64N(2), time.Duration(rng.Int64N(int64(4*time.Millisecond)))
			out, err := s.stopAt(t, n, func(p *os.Process) { time.AfterFunc(delay, func() { _ = p.Kill() }) })
			if err == nil {
				break
			}
			if kills++; !strings.Contains(err.Error(), "killed") || kills > 500 {
				t.Fatal(out, err)
			}
		}
		s.OnRequest(nil)
		s.finish(t)
	}
	if t.Logf("%d kills", kills); kills < 4 {
		t.Error("too few to show anything")
	}
}

func TestCtrlC(t *testing.T) {
	s := newShop(t)
	s.Fail(mock.ListMessages, mock.Pass(), mock.Slow(time.Hour))
	out, err := s.stopAt(t, 10, func(p *os.Process) {
		_, err := s.export(t)
		wantError(t, err, "is another export running")
		_ = p.Signal(os.Interrupt)
	})
	if err == nil || !strings.Contains(out, "interrupted. Run the same command") {
		t.Error(out, err)
	}
	s.finish(t)
}

func TestAFullDisk(t *testing.T) {
	s := newShop(t)
	out, err := testkit.Child(t, "full disk", s.args()...).CombinedOutput()
	if n := len(read(t, s.dir, messages)); err == nil || !strings.Contains(string(out), "Nothing is lost") || n == 0 || n == len(s.want[messages]) {
		t.Errorf("%d messages, error %v: %s", n, err, out)
	}
	s.finish(t)
}
