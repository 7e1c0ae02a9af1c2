//go:build unix

package main

import (
	"os"
	"os/exec"
	"syscall"
)

func newChild(args []string, ownGroup bool) child {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup}
	dieWithParent(cmd.SysProcAttr)
	return child{cmd, ownGroup}
}

// signal fails only if nothing is left to take it.
func (c child) signal(signal os.Signal) {
	if c.ownGroup {
		_ = syscall.Kill(-c.Process.Pid, signal.(syscall.Signal))
	} else {
		_ = c.Process.Signal(signal)
	}
}
