//go:build unix

package hang

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// DumpOnQuit makes SIGQUIT print every stack and end the process. Go does that by
// itself, but under the race detector it often leaves out the goroutine that is running.
func DumpOnQuit() {
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGQUIT)
	go func() {
		<-quit
		dump := append(make([]byte, 0, maxDumpBytes), "\nSIGQUIT: quit\n"...)
		stacks := runtime.Stack(dump[len(dump):cap(dump)], true)
		_, _ = os.Stderr.Write(dump[:len(dump)+stacks])
		os.Exit(2)
	}()
}

// The oldest goroutines come first, so a flood of new ones does not hide the loop that starts them.
const maxDumpBytes = 2 << 20
