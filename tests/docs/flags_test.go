package docs

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
)

var (
	longFlag     = regexp.MustCompile(`(?:^|[\s"\[])--([a-z][a-z-]*)`)
	anyFlag      = regexp.MustCompile(`(?:^|[\s"\[])--?([a-z][a-z-]*)`)
	flagInSource = regexp.MustCompile(`\bflags?\.\w+\((?:&[\w.]+, )?"([a-z-]+)"`)
	subcommand   = regexp.MustCompile(`(?m)^  ([a-z]+) `)
	programCall  = regexp.MustCompile(`^(?:build/)?(kvctl [a-z]+|shardcontroller|server|router|client|simple_client)\b`)
	makeCall     = regexp.MustCompile(`^make((?: [\w-]+)*)((?: [A-Z_]+=.*)?)$`)
	makeVariable = regexp.MustCompile(`\b([A-Z_]+)=`)
	goTestCall   = regexp.MustCompile(`^go test \./(\S+)(.*)`)
	testChoice   = regexp.MustCompile(`-(?:run|bench|fuzz) '?\^?(\w+)`)
	testName     = regexp.MustCompile(`^(Test|Fuzz|Benchmark)[A-Z]\w+$`)
)

var (
	goTestFlags = []string{"bench", "benchtime", "count", "fuzz", "fuzztime", "list", "race", "run", "timeout", "v"}
	// targetFlags says which package takes the ARGS of a make target.
	targetFlags = map[string]string{"bench": "tools/bench", "proof": "tools/bench/proof"}
	// stencilTargets are in a stencil's Makefile, and not in ours.
	stencilTargets = []string{"grade", "hint"}
)

// mentions calls check with each piece of code in the manual, from prose and blocks alike.
func mentions(t *testing.T, check func(where, code string)) {
	for _, p := range readManual(t) {
		for _, code := range append(spans(p.prose), p.commandLines()...) {
			for part := range strings.SplitSeq(code, " && ") {
				check(p.path+": "+code, part)
			}
		}
	}
}

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// goSource returns the text of the Go files that match a pattern.
func goSource(t *testing.T, pattern string) string {
	files, err := fs.Glob(source, pattern)
	require.NoError(t, err)
	var text strings.Builder
	for _, file := range files {
		text.WriteString(readFile(t, file))
	}
	return text.String()
}

// programFlags returns the flags in the help of each program, and of each of kvctl's commands.
func programFlags(t *testing.T) map[string][]string {
	help := func(call string) string {
		words := append(strings.Fields(call), "--help")
		p := process.Start(t, words[0], words[1:]...)
		require.Zero(t, p.Wait())
		return p.Stdout()
	}
	calls := []string{"shardcontroller", "server", "router", "client", "simple_client"}
	for _, name := range captures(subcommand, help("kvctl")) {
		calls = append(calls, "kvctl "+name)
	}
	flags := map[string][]string{}
	for _, call := range calls {
		flags[call] = captures(longFlag, help(call))
	}
	return flags
}

func TestFlagsExist(t *testing.T) {
	flags := programFlags(t)
	for target, dir := range targetFlags {
		flags["make "+target] = captures(flagInSource, goSource(t, dir+"/*.go"))
	}
	flags["make run"] = flags["kvctl up"]
	anyones := slices.Concat(slices.Collect(maps.Values(flags))...)
	promptCommands := regexp.MustCompile(`^(--|(balance|leave|scan|status) )`)

	mentions(t, func(where, code string) {
		call := ""
		if match := programCall.FindStringSubmatch(code); match != nil {
			call = match[1]
			assert.Contains(t, flags, call, where)
		} else if match := makeCall.FindStringSubmatch(code); match != nil {
			call = "make" + match[1]
		}
		switch used := captures(longFlag, code); {
		case call != "":
			assert.Subset(t, append([]string{"help"}, flags[call]...), used, where)
		case promptCommands.MatchString(code):
			assert.Subset(t, anyones, used, where)
		}
	})
}

func TestMakeTargetsExist(t *testing.T) {
	makefile := readFile(t, "Makefile")
	mentions(t, func(where, code string) {
		match := makeCall.FindStringSubmatch(code)
		if match == nil {
			return
		}
		for i, word := range strings.Fields(match[1]) {
			if i == 0 && !strings.HasPrefix(word, "test_") {
				rule := regexp.MustCompile(`(?m)^([\w-]+ )*` + word + `( [\w-]+)*:`)
				assert.True(t, rule.MatchString(makefile) || slices.Contains(stencilTargets, word), where)
			} else {
				// A course test or a suite, all of which "make help" lists.
				assert.True(t, regexp.MustCompile(`\b`+word+`\b`).MatchString(makefile), where)
			}
		}
		for _, variable := range captures(makeVariable, match[2]) {
			assert.True(t, regexp.MustCompile(`\$[($]`+variable+`\b`).MatchString(makefile), where)
		}
	})
}

func TestNamedTestsExist(t *testing.T) {
	allTests := goSource(t, "*/*_test.go") + goSource(t, "*/*/*_test.go") + goSource(t, "*/*/*/*_test.go")
	mentions(t, func(where, code string) {
		if testName.MatchString(code) {
			assert.True(t, strings.Contains(allTests, "func "+code+"("), where)
		}
		match := goTestCall.FindStringSubmatch(code)
		if match == nil {
			return
		}
		tests := goSource(t, path.Join(match[1], "*_test.go"))
		assert.Subset(t, slices.Concat(goTestFlags, captures(flagInSource, tests)), captures(anyFlag, match[2]), where)
		for _, name := range captures(testChoice, match[2]) {
			assert.True(t, regexp.MustCompile(`func (Test|Fuzz|Benchmark)?\w*`+name+`\w*\(\w+ \*testing`).MatchString(tests), where)
		}
	})
}
