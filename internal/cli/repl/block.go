package repl

// A Block lets a command govern the lines after its own, as begin does. Its
// functions are called whether or not that command has run.
type Block struct {
	// IsOpen reports whether the next line will be inside the block.
	IsOpen func() bool
	// Admit may refuse the named command before it runs.
	Admit func(command string) error
	// Failed hears of each line that fails. The name is empty if the line had no known command.
	Failed func(command string)
	// End reports what the end of the input has left unfinished.
	End func() error
}

// blockOf returns the one Block among the commands, or else a Block that does nothing.
func blockOf(commands Commands) Block {
	for _, command := range commands {
		if command.Block != nil {
			return *command.Block
		}
	}
	return Block{
		IsOpen: func() bool { return false },
		Admit:  func(string) error { return nil },
		Failed: func(string) {},
		End:    func() error { return nil },
	}
}

// End tells the commands that no more will follow. Run and Serve call it themselves.
func (s *Shell) End() error { return s.block.End() }
