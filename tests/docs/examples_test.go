package docs

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
)

const goPage = "docs/reference/go.md"

// examplesPrint has a line that a Go example must print, under a phrase that
// picks the example. Any other example must return no error.
var examplesPrint = []struct{ phrase, line string }{
	{"package main", "red <nil>"},
	{"kv.Scan", "user:1 ada"},
}

// aboveTest makes a file of an example that is a test.
const aboveTest = `package usertest

import (
	"testing"

	"shardkv/shardkvtest"
)

`

// aroundFragment makes a program of an example that is only statements.
const aroundFragment = `package main

import (
	"context"
	"fmt"
	"log"

	"shardkv/client"
	"shardkv/durable"
	"shardkv/net"
	"shardkv/server"
)

var _, _, _ = durable.Log, net.MutualTLS, server.Start // Not every fragment uses them.

func main() {
	ctx := context.Background()
	kv, err := client.Dial(ctx, "127.0.0.1:13100")
	if err == nil {
		err = fragment(ctx, kv)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("returned")
}

func fragment(ctx context.Context, kv *client.ShardKvClient) (err error) {
	{
		%s
		_, err = kv.Query(ctx)
		return err
	}
}
`

// onThisMachine points the example of TLS at the second of the test's clusters.
var onThisMachine = strings.NewReplacer(
	"/etc/shardkv/certs", "certs",
	"10.0.0.1:13100,10.0.0.2:13100,10.0.0.3:13100", "127.0.0.1:14100",
)

func goModBlock(t *testing.T) block {
	return readPage(t, goPage).block(t, "go mod edit")
}

func TestGoExamplesRunInAnotherModule(t *testing.T) {
	var examples []block
	var tests string
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			if b.language == "go" && strings.HasPrefix(b.text, "func Test") {
				tests += b.text
			} else if b.language == "go" {
				examples = append(examples, b)
			}
		}
	}
	prints := map[block]string{}
	for _, listed := range examplesPrint {
		prints[readPage(t, goPage).block(t, listed.phrase)] = listed.line
	}
	s := startShell(t)
	do := func(script ...string) { s.run(block{text: strings.Join(script, "\n")}, "") }
	do("kvctl up", "kvctl certs certs 127.0.0.1", "shardcontroller 14100 --certs-dir certs &", "client 13100 put user:1 ada")

	saveAsOneProgram(s, examples)
	// With these checksums and the module cache, the build needs no network.
	s.save("go.sum", readFile(t, "go.sum"))
	_, ok := s.execute(fmt.Sprintf("CHECKOUT=%q", process.ModuleRoot(t))) // Its digits are no ports.
	require.True(t, ok)
	// Go ignores a go.mod in TMPDIR.
	do("export GOPROXY=off GOWORK=off CGO_ENABLED=0; unset TMPDIR", "go mod init examples")
	do(strings.ReplaceAll(goModBlock(t).text, "../shardkv", `"$CHECKOUT"`))
	do("go build -mod=mod -buildvcs=false -ldflags '-s -w' -o examples .")

	for i, example := range examples {
		do(fmt.Sprintf("$ ./examples %d", i), cmp.Or(prints[example], "returned"), ellipsis)
	}

	s.save("usertest/user_test.go", aboveTest+tests)
	// As a command of the manual, "go test" would be passed over.
	printed, ok := s.execute("go test -mod=mod -vet=off -v -ldflags '-s -w' ./usertest")
	require.True(t, ok)
	require.Contains(t, printed.String(), "--- PASS")
}

// saveAsOneProgram makes a package of each example, and a program that runs the
// one that its argument numbers. Linking each by itself would take seconds.
func saveAsOneProgram(s *shell, examples []block) {
	var imports, mains strings.Builder
	for i, example := range examples {
		source, name := onThisMachine.Replace(example.text), fmt.Sprint("example", i)
		require.NotContains(s.t, source, "10.0.0.", "an example would dial another machine")
		if !strings.HasPrefix(source, "package main") {
			source = fmt.Sprintf(aroundFragment, source)
		}
		source = strings.Replace(source, "package main", "package "+name, 1) + "\nvar Main = main\n"
		s.save(name+"/example.go", s.ports.applyToCode(s.t, source))
		fmt.Fprintf(&imports, "import %q\n", "examples/"+name)
		fmt.Fprintf(&mains, `"%d": %s.Main,`, i, name)
	}
	s.save("main.go", fmt.Sprintf("package main\nimport \"os\"\n%sfunc main() { map[string]func(){%s}[os.Args[1]]() }\n", &imports, &mains))
}
