package course

import (
	"flag"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"shardkv/tests/harness/hang"
)

// TestMain runs only TestJoin, verbosely, if the executable is called
// test_join. A goroutine that outlives the tests fails them.
func TestMain(m *testing.M) {
	if name := filepath.Base(os.Args[0]); slices.Contains(Tests(), name) {
		setDefault("test.run", "^"+Function(name)+"$")
		setDefault("test.v", "true")
	}
	hang.DumpOnQuit()
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// setDefault sets a flag before the command line is parsed, which may override it.
func setDefault(name, value string) {
	if err := flag.Set(name, value); err != nil {
		log.Fatal(err)
	}
}
