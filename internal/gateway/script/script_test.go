package script

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/gateway/reply"
)

// A fakeHost gives the same answer to every command.
type fakeHost struct {
	answer     reply.Value
	callErr    error
	reserveErr error
	calls      int
	reserved   int
}

func (h *fakeHost) Call([]string) (reply.Value, error) {
	h.calls++
	return h.answer, h.callErr
}

func (h *fakeHost) Reserve(bytes int) error {
	h.reserved += bytes
	return h.reserveErr
}

func run(t testing.TB, host Host, source string, args ...string) (reply.Value, error) {
	t.Helper()
	s, err := Compile(source)
	require.NoError(t, err, source)
	return s.Run(context.Background(), host, nil, args)
}

func result(t testing.TB, source string, args ...string) reply.Value {
	t.Helper()
	value, err := run(t, &fakeHost{answer: reply.OK()}, source, args...)
	require.NoError(t, err, source)
	return value
}

// sampleScripts returns the scripts that the integration tests compare with Redis.
func sampleScripts(t testing.TB) []string {
	text, err := os.ReadFile("testdata/scripts.txt")
	require.NoError(t, err)
	var scripts []string
	for line := range strings.SplitSeq(string(text), "\n") {
		if line != "" && !strings.HasPrefix(line, "--") {
			scripts = append(scripts, line)
		}
	}
	return scripts
}

func TestShebang(t *testing.T) {
	s, err := Compile("#!lua flags=allow-oom,no-writes\nreturn 1")
	require.NoError(t, err)
	assert.True(t, s.ReadOnly)
	assert.Contains(t, result(t, "#!lua\n\nerror('x')").Text, "on @user_script:3.")
}

func TestCompileRefuses(t *testing.T) {
	var constants strings.Builder
	for i := range MaxConstants + 1 {
		fmt.Fprint(&constants, i, ",")
	}
	for source, message := range map[string]string{
		"return {" + constants.String() + "}": "different constants",
		"#!lua":                               "Invalid script shebang",
		"#!js\n":                              "Unexpected engine in script shebang: #!js",
		"#!lua flags=x\n":                     "Unexpected flag in script shebang: x",
		"#!lua name=x\n":                      "Unknown lua shebang option: name=x",
		"\nreturn (":                          "Error compiling script (new function): user_script:2:",
		"::again:: goto again":                "no goto",
		strings.Repeat(" ", MaxSourceBytes+1): "longer than the limit",
		"return " + strings.Repeat("- ", 30000) + "1": "too many syntax levels",
	} {
		_, err := Compile(source)
		assert.ErrorContains(t, err, message)
	}
}

// gopher-lua gets each of these wrong without our help.
func TestLuaSemantics(t *testing.T) {
	for source, want := range map[string]string{
		`local a, b = 1, 2 a, b = b, a return a .. b`:                                 "21",
		`local function f(s) s = tostring(s) return s end return f(1)`:                "1",
		`local x = 'a' local x = function() return x end return x()`:                  "a",
		`local x = 'a' local function f() x = 'b' end pcall(error, 'e') f() return x`: "b",
		`return '010' + 010 .. ' ' .. 1/3`:                                            "20 0.33333333333333",
		`local t = {} t[60000000] = 'far' return t[60000000]`:                         "far",
	} {
		assert.Equal(t, reply.Bulk(want), result(t, source), source)
	}
}

func TestLimitsCannotBeCaught(t *testing.T) {
	const big = `local s = string.rep('x', 1e6) `
	for source, limit := range map[string]string{
		`string.rep('x', 1e12)`:                                        "MiB of memory",
		`local s = 'x' while true do s = s .. s end`:                   "MiB of memory",
		`local t while true do t = {t} end`:                            "MiB of memory",
		`local f while true do local g = f f = function() g() end end`: "MiB of memory",
		`while true do local t = {[1000000] = 1} end`:                  "MiB of memory",
		big + `s:gsub('x', s)`:                                         "MiB of memory",
		big + `while true do redis.call('set', 'k', s) end`:            "MiB of memory",
		big + `for i = 1, 30 do s = {s, s} end cjson.encode(s)`:        "MiB of memory",
		`local t = {[2^20 - 1] = 1} t[#t + 1] = 1`:                     "items in a list",
		`local function f() f() end f()`:                               "nested calls",
		`local function f() pcall(f) end f()`:                          "nested pcalls",
		`string.match('', string.rep('a?', 2000))`:                     "repetitions in a pattern",
	} {
		// In a bubble the clock stands still, so a slow machine cannot reach the time limit first.
		synctest.Test(t, func(t *testing.T) {
			host := &fakeHost{answer: reply.OK()}
			_, err := run(t, host, "pcall(function() "+source+" end)")
			require.ErrorIs(t, err, ErrLimit, source)
			assert.ErrorContains(t, err, limit, source)
			assert.LessOrEqual(t, host.reserved, MaxMemoryBytes, source)
		})
	}
}

func TestEndlessWorkIsStopped(t *testing.T) {
	for _, source := range []string{
		`while true do end`,
		`local function f() return f() end f()`,
		`string.rep('a', 100):match(string.rep('a*', 50) .. 'b')`,
		`string.rep('a', 2e6):find(string.rep('a', 1e6) .. 'b', 1, true)`,
		`table.insert({}, -2e9, 1)`,
	} {
		s, err := Compile(source)
		require.NoError(t, err)
		// The run starts near each limit, so that the test is quick.
		for limit, spend := range map[string]func(*meter){
			"steps":   func(m *meter) { m.steps = MaxSteps - 10_000 },
			"seconds": func(m *meter) { m.started = m.started.Add(time.Millisecond - MaxDuration) },
		} {
			m := newMachine()
			m.begin(t.Context(), &fakeHost{}, nil, nil)
			spend(&m.meter)
			func() {
				defer func() { assert.ErrorContains(t, whyStopped(recover()), limit, source) }()
				m.protect(m.load(s))
			}()
		}
	}
}

func TestEndlessRepliesAreStopped(t *testing.T) {
	for _, source := range []string{
		`local t = {} t[1] = t return t`,
		`local t = {} t.map = t return t`,
		`local t = string.rep('x', 1000) for i = 1, 60 do t = {t, t} end return t`,
	} {
		_, err := run(t, &fakeHost{}, source)
		assert.ErrorIs(t, err, ErrLimit, source)
	}
}

func TestHostAndContextStopAScript(t *testing.T) {
	broken := errors.New("broken")
	host := &fakeHost{callErr: broken}
	_, err := run(t, host, `pcall(redis.pcall, 'get', 'k') redis.call('get', 'k')`)
	require.ErrorIs(t, err, broken)
	assert.Equal(t, 1, host.calls)

	host = &fakeHost{reserveErr: broken}
	_, err = run(t, host, `string.rep('x', 1000)`)
	require.NoError(t, err)
	_, err = run(t, host, `xpcall(function() string.rep('x', 1e5) end, type)`)
	require.ErrorIs(t, err, broken)
	assert.Equal(t, reserveStep, host.reserved)

	s, err := Compile(`while true do end`)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = s.Run(ctx, host, nil, nil)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestSandbox(t *testing.T) {
	for name := range strings.FieldsSeq(`os io require load loadstring loadfile dofile debug print
		collectgarbage setfenv getfenv coroutine package module newproxy channel _G['(set)']`) {
		assert.Contains(t, result(t, "return "+name).Text, "nonexistent global variable", name)
	}
	for _, table := range []string{
		"_G", "redis", "string", "table", "math", "bit", "cjson", "cmsgpack",
		"getmetatable('')", "getmetatable('').__index", "getmetatable(_G)", "getmetatable(struct)",
	} {
		for _, change := range []string{
			"t.x = 1", "t.x, t.y = 1, 2", "function t:f() end", "rawset(t, 'x', 1)", "table.insert(t, 1)",
			"setmetatable(t, {})", "setmetatable({}, {__newindex = t}).x = 1",
		} {
			source := fmt.Sprintf("local t = %s %s", table, change)
			assert.Contains(t, result(t, source).Text, readOnlyMessage, source)
		}
	}
}

func TestRunsDoNotAffectEachOther(t *testing.T) {
	const probe = `return {true, #KEYS, #ARGV, math.random(1e6), type(getmetatable(KEYS))}`
	want := result(t, probe)
	var group sync.WaitGroup
	for _, source := range sampleScripts(t) {
		s, err := Compile(source)
		require.NoError(t, err, source)
		for range 2 {
			group.Go(func() {
				_, err := s.Run(t.Context(), &fakeHost{answer: reply.OK()}, []string{"a", "zebra"}, []string{"5", "text"})
				assert.NoError(t, err, source)
			})
		}
		group.Wait()
		assert.Equal(t, want, result(t, probe), source)
	}
}

// runBriefly fails the test unless the script finishes or is stopped on purpose.
func runBriefly(t *testing.T, s *Script, args ...string) reply.Value {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	value, err := s.Run(ctx, &fakeHost{answer: reply.OK()}, []string{"a", "zebra"}, args)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		require.ErrorIs(t, err, ErrLimit)
	}
	return value
}

func FuzzScript(f *testing.F) {
	for _, source := range sampleScripts(f) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if s, err := Compile(source); err == nil {
			runBriefly(t, s, "5", "text").AppendTo(nil, reply.RESP3)
		}
	})
}

func FuzzPattern(f *testing.F) {
	s, err := Compile(`local text, pattern = ARGV[1], ARGV[2]
		pcall(string.format, pattern, 1, text)
		local same = text:gsub(pattern, '%0') == text and (text:match(pattern) == nil or text:gsub(pattern, ARGV[3]))
		pcall(string.find, text, pattern, -2)
		for _ in text:gmatch(pattern) do end
		return same and 'same' or 'changed'`)
	require.NoError(f, err)
	f.Add("k=(v) k", "(%w+)=%b()%s-%f[%a]%1$", "%1")
	f.Add("a]b", "^()[^]%d-]*.?", "%")
	f.Fuzz(func(t *testing.T, text, pattern, replacement string) {
		assert.NotEqual(t, reply.Bulk("changed"), runBriefly(t, s, text, pattern, replacement))
	})
}

func FuzzJSON(f *testing.F) {
	s, err := Compile(`local once = cjson.encode(cjson.decode(ARGV[1]))
		local ok, again = pcall(function() return cjson.encode(cjson.decode(once)) end)
		return {once, again}`)
	require.NoError(f, err)
	f.Add(`{"a": [1, -2.5e3, null, true], "b": "\ud83d\ude00\n"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if value := runBriefly(t, s, text); value.Kind == reply.ArrayKind {
			assert.Equal(t, value.Items[0], value.Items[1])
		}
	})
}

func BenchmarkRateLimiter(b *testing.B) {
	s, err := Compile(`local count = redis.call('incrby', KEYS[1], ARGV[1])
		if count == tonumber(ARGV[1]) then
			redis.call('pexpire', KEYS[1], ARGV[2])
		end
		return {count, redis.call('pttl', KEYS[1])}`)
	require.NoError(b, err)
	host := &fakeHost{answer: reply.Integer(1)}
	keys, args := []string{"limit:user"}, []string{"1", "60000"}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := s.Run(b.Context(), host, keys, args); err != nil {
			b.Fatal(err)
		}
	}
}
