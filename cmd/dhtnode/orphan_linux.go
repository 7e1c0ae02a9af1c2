package main

import "syscall"

// dieWithParent keeps a command from running on without its lock after dhtnode is killed.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
