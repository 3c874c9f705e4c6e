//go:build !linux

package testkit

import (
	"os"
	"os/exec"
	"testing"
)

// signalOnExit does nothing, as only Linux signals a child when its parent exits.
func signalOnExit(*exec.Cmd, os.Signal) {}

// dropRoot does nothing: outside Linux, run the tests as an ordinary user.
func dropRoot(*testing.T, *exec.Cmd) {}
