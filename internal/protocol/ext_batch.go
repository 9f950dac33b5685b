package protocol

// Batch makes one message of several callers' Reads, or plain Puts, each of one
// key and all by one configuration. Its reply has a Result for each.
func Batch(calls []Message) Message {
	keys := make([]string, len(calls))
	if first, isRead := calls[0].(*Read); isRead {
		all := &Read{Config: first.Config, Batched: true, Keys: keys}
		for i, call := range calls {
			keys[i] = call.(*Read).Keys[0]
			all.Detailed = all.Detailed || call.(*Read).Detailed
		}
		return all
	}
	all := &Write{Op: PutEach, Keys: keys, Values: make([]string, len(calls)), RequestIDs: make([]RequestID, len(calls))}
	for i, call := range calls {
		put := call.(*Write)
		all.Config, all.Keys[i], all.Values[i], all.RequestIDs[i] = put.Config, put.Keys[0], put.Values[0], put.RequestID
	}
	return all
}

// Calls returns the number of calls that request stands for: one, unless it is a batch.
func Calls(request Message) int {
	switch r := request.(type) {
	case *Read:
		if r.Batched && len(r.Keys) > 0 {
			return len(r.Keys)
		}
	case *Write:
		if r.Op == PutEach && len(r.Keys) > 0 {
			return len(r.Keys)
		}
	}
	return 1
}
