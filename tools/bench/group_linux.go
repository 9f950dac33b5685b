package main

import "syscall"

// ownGroup also has the kernel end the process if this one crashes or is killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
