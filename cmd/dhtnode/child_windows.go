package main

import (
	"os"
	"os/exec"
)

func newChild(args []string, _ bool) child { return child{Cmd: exec.Command(args[0], args[1:]...)} }

// signal kills the command, which is all that Windows offers.
func (c child) signal(os.Signal) {
	_ = c.Process.Kill() // it may have ended
}
