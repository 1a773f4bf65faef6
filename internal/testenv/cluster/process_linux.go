package cluster

import "syscall"

// A test that panics or times out runs no clean-up.
func endingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
