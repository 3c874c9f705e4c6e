//go:build linux || darwin

package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

// TestMain runs the command in a child process. A role that is a number limits the
// size of its files, which cuts a write short as a full disk does.
func TestMain(m *testing.M) {
	if testkit.Role() == "" {
		os.Exit(m.Run())
	}
	if size, err := strconv.ParseUint(testkit.Role(), 10, 64); err == nil {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: size}); err != nil {
			log.Fatal(err)
		}
	}
	main()
	if testkit.Role() == "memory" {
		status, _ := os.ReadFile("/proc/self/status")
		fmt.Print(string(status))
	}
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
	defer s.OnRequest(nil)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	close(started)
	err = cmd.Wait()
	return out.String(), err
}

// wantWhole fails if a file has a torn or repeated line, or fewer items than it had.
func (s *shop) wantWhole(t *testing.T, had map[string]int) {
	t.Helper()
	for _, list := range lists {
		n := len(s.read(t, list))
		if n < had[list] {
			t.Fatalf("%s: got %d items, want at least the %d from before", list, n, had[list])
		}
		had[list] = n
	}
}

func TestKill9(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	s, had := busyShop(t), map[string]int{}
	for pass := range 6 { // the first copy, then refreshes
		kills := 0
		for {
			// The delay spreads the kills over the writes that follow a reply.
			n, delay := 1+rng.Int64N(int64(2+kills/2)), time.Duration(rng.Int64N(int64(4*time.Millisecond)))
			out, err := s.stopAt(t, n, func(p *os.Process) {
				if kills == 0 {
					_ = p.Kill() // so that no pass escapes
				}
				time.AfterFunc(delay, func() { _ = p.Kill() })
			})
			s.wantWhole(t, had)
			if err == nil {
				break
			}
			kills++
			if !strings.Contains(err.Error(), "killed") || kills > 200 {
				t.Fatalf("pass %d, stop %d: got %v, want a kill or the end; output:\n%s", pass, kills, err, out)
			}
		}
		t.Logf("pass %d: %d kills", pass, kills)
		s.wantCurrent(t)
		s.change()
	}
}

func TestCtrlCAndTheLock(t *testing.T) {
	s := busyShop(t)
	out, err := s.stopAt(t, 10, func(p *os.Process) {
		_, err := s.export(t)
		wantError(t, err, "another export is running")
		s.Fail(mock.AnyOp, mock.Slow(time.Hour))
		_ = p.Signal(os.Interrupt)
	})
	wantError(t, err, "exit status 1")
	wantOutput(t, out, "interrupted. Run the same command")
	s.mustExport(t)
	s.wantCurrent(t)
}

func TestAFullDisk(t *testing.T) {
	for _, c := range []struct {
		name            string
		copied, changed bool
		size            int
		file            string // whose write fails first
	}{
		{"first copy", false, false, 40_000, "journal"},
		{"refresh, journal", true, true, 50, "journal"},
		{"refresh, merge", true, true, 40_000, "merge.tmp"},
		{"refresh, state", true, false, 500, "state.json.tmp"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, had := busyShop(t), map[string]int{}
			if c.copied {
				s.mustExport(t)
				s.wantWhole(t, had)
			}
			if c.changed {
				s.change()
			}
			for _, file := range []string{c.file, ""} { // the disk is still full at the second run
				out, err := testkit.Child(t, strconv.Itoa(c.size), s.args()...).CombinedOutput()
				wantError(t, err, "exit status 1")
				wantOutput(t, string(out), file+": file too large", "Nothing is lost")
				s.wantWhole(t, had)
			}
			s.mustExport(t)
			s.wantCurrent(t)
		})
	}
}
