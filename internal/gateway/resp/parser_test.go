package resp

import (
	"io"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/reply"
)

// parseAll returns the requests that have words, and the error that ended them.
func parseAll(in io.Reader) (requests [][]string, err error) {
	p := newParser(in, func(int) error { return nil })
	for {
		words, _, err := p.next()
		if err != nil {
			return requests, err
		}
		if len(words) > 0 {
			requests = append(requests, words)
		}
	}
}

func encode(words ...string) string {
	var items []reply.Value
	for _, word := range words {
		items = append(items, reply.Bulk(word))
	}
	return string(reply.Array(items...).AppendTo(nil, reply.RESP2))
}

var long = strings.Repeat("x", 2*bufferBytes+1)

var goodRequests = map[string][]string{
	"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n":      {"GET", "k"},
	"*2\r\n$0\r\n\r\n$4\r\n\r\n\x00*\r\n": {"", "\r\n\x00*"},
	"*0\r\n*-1\r\n\r\n \nPING\n":          {"PING"},
	" SET\tk  v \r\n":                     {"SET", "k", "v"},
	`"a b" "" x"\x41\n\"\q\xZ"` + "\n":    {"a b", "", "xA\n\"qxZ"},
	`'it\'s' '\n"'` + "\n":                {"it's", `\n"`},
}

var badRequests = map[string]string{
	"*x\r\n":                 "invalid multibulk length",
	"*01\r\n":                "invalid multibulk length",
	"*200002\r\n":            "over 200001 words",
	"*1\r\n:1\r\n":           "expected '$'",
	"*1\r\n$-1\r\n":          "invalid bulk length",
	"*1\r\n$16777217\r\n":    "over 16 MiB",
	"*1\r\n$1\r\nab\r\n":     "longer than its length",
	"GET \"k\r\n":            "unbalanced quotes",
	"GET 'k'x\r\n":           "unbalanced quotes",
	"*9223372036854775808\n": "invalid multibulk length",
}

func TestParserReadsRequests(t *testing.T) {
	check := func(input string, words ...string) {
		requests, err := parseAll(strings.NewReader(input))
		assert.ErrorIs(t, err, io.EOF, "%.40q", input)
		assert.Equal(t, [][]string{words}, requests, "%.40q", input)
	}
	for input, words := range goodRequests {
		check(input, words...)
	}
	check("ECHO "+long+"\r\n", "ECHO", long)
	check(encode("ECHO", long), "ECHO", long)
	check("PING\r\nDEL cut-sho", "PING")
}

func TestParserRefuses(t *testing.T) {
	for input, reason := range badRequests {
		_, err := parseAll(strings.NewReader(input))
		assert.ErrorAs(t, err, new(refusal), "%q", input)
		assert.ErrorContains(t, err, reason, "%q", input)
	}
	_, err := parseAll(strings.NewReader(long + long))
	assert.ErrorContains(t, err, "a line is over 64 KiB")

	word := "$16777216\r\n" + strings.Repeat("x", maxWordBytes) + "\r\n"
	parts := []io.Reader{strings.NewReader("*5\r\n")}
	for range 5 {
		parts = append(parts, strings.NewReader(word))
	}
	_, err = parseAll(io.MultiReader(parts...))
	assert.ErrorContains(t, err, "a command is over 64 MiB")
}

func TestParserDoesNotAllocateForAStatedLength(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := parseAll(strings.NewReader("*200000\r\n$16777216\r\nabc"))
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, io.EOF)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func FuzzParser(f *testing.F) {
	for input := range goodRequests {
		f.Add(input)
	}
	for input := range badRequests {
		f.Add(input)
	}
	f.Add("HELLO 3 SETNAME a\nCLIENT GETNAME\nSET k v NX GET\nMSET a\nDECRBY n 1\nMULTI\nEXEC\n\"\\r\\n\"\n")
	server := newServer(Options{Metrics: metrics.NewRouter(slog.Default())})
	f.Fuzz(func(t *testing.T, input string) {
		requests, err := parseAll(strings.NewReader(input))
		trickled, trickledErr := parseAll(iotest.OneByteReader(strings.NewReader(input)))
		require.Equal(t, requests, trickled, "how the bytes arrive must not matter")
		require.Equal(t, err, trickledErr)

		s := server.newSession(1)
		defer s.held.close()
		for _, words := range requests {
			again, _ := parseAll(strings.NewReader(encode(words...)))
			require.Equal(t, [][]string{words}, again)

			j := s.interpret(words)
			require.NotEqual(t, j.run == nil, j.reply.Kind == 0, "a job has a reply or gets one")
			if j.reply.Kind != reply.BulkKind {
				require.False(t, strings.ContainsAny(j.reply.Text, "\r\n"), "%q", j.reply.Text)
			}
		}
	})
}

// A refrain repeats its text for ever.
type refrain struct {
	text string
	at   int
}

func (r *refrain) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func BenchmarkParser(b *testing.B) {
	const key = "key:9e3779b97f4b"
	for _, c := range []struct{ name, request string }{
		{"get", encode("GET", key)},
		{"set", encode("SET", key, strings.Repeat("x", 100))},
		{"set-1MiB", encode("SET", key, strings.Repeat("x", 1<<20))},
		{"inline", "GET " + key + "\r\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newParser(&refrain{text: strings.Repeat(c.request, 16)}, func(int) error { return nil })
			b.SetBytes(int64(len(c.request)))
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := p.next(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
