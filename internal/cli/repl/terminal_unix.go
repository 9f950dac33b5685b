//go:build unix

package repl

import "golang.org/x/sys/unix"

func inBackground() bool {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	if err != nil {
		return false // not our controlling terminal, so it cannot stop us
	}
	own, err := unix.Getpgid(0)
	return err == nil && own != foreground
}

// redrawPrompt brings back the prompt and what was typed. The line editor has
// no call for that, but does it whenever it hears that the window was resized.
func redrawPrompt() {
	_ = unix.Kill(unix.Getpid(), unix.SIGWINCH)
}
