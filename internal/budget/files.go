package budget

// A process may have only so many files open, and each connection is one. Callers
// must not be able to take them all, because the process needs some for its log
// and for its own calls.

// manyFiles is the limit that is assumed if the system has none, or a higher one.
const manyFiles = 1 << 20

// Connections returns how many connections a process may accept on its main port.
func Connections() int {
	files := fileLimit()
	kept := max(files/4, min(files/2, 64))
	return files - kept
}

// HTTPConnections returns how many more it may accept for its metrics. They take
// at most half of the files that Connections leaves.
func HTTPConnections() int { return fileLimit() / 8 }

// StoreFiles returns how many files the disk store may keep open. They take a quarter of
// what Connections leaves.
func StoreFiles() int { return min(max(fileLimit()/16, 16), 10_000) }
