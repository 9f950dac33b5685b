//go:build !unix

package hang

// DumpOnQuit does nothing where there is no SIGQUIT.
func DumpOnQuit() {}
