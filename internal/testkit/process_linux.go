package testkit

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
	"testing"
)

// signalOnExit stops a server even if the test binary panics or times out, when
// no cleanup runs.
func signalOnExit(cmd *exec.Cmd, signal os.Signal) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = signal.(syscall.Signal)
}

// dropRoot gives cmd and its folder to the user nobody, if the test runs as root.
func dropRoot(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	uid, _ := strconv.Atoi(nobody.Uid) // always decimal on Linux
	gid, _ := strconv.Atoi(nobody.Gid)
	if err := os.Chown(cmd.Dir, uid, gid); err != nil {
		t.Fatal(err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}
