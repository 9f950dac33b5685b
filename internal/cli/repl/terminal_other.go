//go:build !unix

package repl

// inBackground is false, because only Unix has job control.
func inBackground() bool { return false }

// redrawPrompt is nil: there is no way to ask for it here, so a log line does
// not erase the prompt.
var redrawPrompt func()
