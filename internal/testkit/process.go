package testkit

import (
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

// NeedServers skips a test that starts a real server, unless
// QWETTY_TEST_SERVERS is set. Then a missing program fails it.
func NeedServers(t *testing.T) {
	t.Helper()
	if os.Getenv("QWETTY_TEST_SERVERS") == "" {
		t.Skip("set QWETTY_TEST_SERVERS=1 to test with real servers")
	}
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// StartServer runs a program that has no child processes, and returns once it
// listens on addr. It is killed by stop, or when the test ends.
func StartServer(t *testing.T, addr, program string, args ...string) (stop func()) {
	t.Helper()
	return start(t, exec.Command(program, args...), os.Kill, func() bool { return accepts(addr) })
}

// start runs a server until it is ready. A server with child processes needs a
// stopSignal that it can catch, so that it stops them before it exits.
func start(t *testing.T, cmd *exec.Cmd, stopSignal os.Signal, ready func() bool) (stop func()) {
	t.Helper()
	var output Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	signalOnExit(cmd, stopSignal)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Signal(stopSignal) // it may have been stopped already
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	isReady := Eventually(ready)
	if !isReady {
		t.Fatalf("%s did not become ready:\n%s", cmd, &output)
	}
	return stop
}

func accepts(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

// Eventually polls until done is true, and reports false after 20 seconds. Use it
// only to wait for another process or the kernel, which no fake clock can skip.
func Eventually(done func() bool) bool {
	deadline := time.Now().Add(20 * time.Second)
	for !done() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}

// Child returns a command that runs this test binary again. Its TestMain reads
// [Role] to know what to do in place of the tests.
func Child(t *testing.T, role string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	// The race detector would otherwise wait a second at each exit.
	cmd.Env = append(os.Environ(), "QWETTY_TEST_ROLE="+role, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Role returns the role that Child gave this process, or "".
func Role() string { return os.Getenv("QWETTY_TEST_ROLE") }
