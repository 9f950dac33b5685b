package protocol

// An Edit is one of Redis's commands on one key: see package edit. It travels as a
// Write. The Value of its one Result is the command's reply, in RESP3.
type Edit struct {
	Name, Key string
	Value     string   // what it writes, if it writes a word as it is
	Args      []string // its other words
	OnlyReads bool
}

// Write returns the request that carries e.
func (e Edit) Write() *Write {
	return &Write{Op: Put, Keys: []string{e.Key}, Values: []string{e.Value}, Edit: append([]string{e.Name}, e.Args...)}
}

// EditOf returns the Edit that w carries. w must have passed Check.
func EditOf(w *Write) Edit {
	return Edit{Name: w.Edit[0], Key: w.Keys[0], Value: w.Values[0], Args: w.Edit[1:]}
}
