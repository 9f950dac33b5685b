package ring

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	maxFileBytes = 4 << 20
	// DefaultVirtualNodes keeps each share within about a tenth of the mean.
	DefaultVirtualNodes = 256
)

// Load reads and checks a ring file. An error starts with PATH:LINE:COLUMN
// where it concerns a place in the file.
func Load(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the ring file: %w", err)
	}
	defer file.Close()
	// A byte-order mark selects UTF-16, or is dropped.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the ring file: %w", err)
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB for a ring file", path, maxFileBytes>>20)
	}
	p := &parser{path: path, text: text, tokens: json.NewDecoder(bytes.NewReader(text)), seen: map[string]bool{}}
	return p.ring()
}

// A parser walks the tokens, since json.Unmarshal forgets where each value was
// and lets a repeated field replace the first.
type parser struct {
	path   string
	text   []byte
	tokens *json.Decoder
	seen   map[string]bool // names and addresses
}

func (p *parser) ring() (*File, error) {
	var checked json.RawMessage
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(p.text, &checked)); bad {
		return nil, p.errorAt(max(0, int(syntax.Offset)-1), "this is not JSON: %v", syntax)
	}
	r, start := &File{VirtualNodes: DefaultVirtualNodes}, p.here()
	err := p.object(map[string]func() error{
		"cluster": func() error {
			if at := p.here(); p.tokens.Decode(&r.Cluster) != nil || !protocol.IsGroupName(r.Cluster) {
				return p.errorAt(at, "cluster must be a name in quotes, of 1 to 64 letters, digits, dots, dashes and underscores")
			}
			return nil
		},
		"virtual_nodes": func() error {
			if at := p.here(); p.tokens.Decode(&r.VirtualNodes) != nil || r.VirtualNodes < 1 || r.VirtualNodes > common.MaxShards {
				return p.errorAt(at, "virtual_nodes must be a whole number from 1 to %d", common.MaxShards)
			}
			return nil
		},
		"shards": func() error {
			return p.list(func() error {
				shard, err := p.shard()
				r.Shards = append(r.Shards, shard)
				return err
			})
		},
	})
	switch {
	case err != nil:
		return nil, err
	case len(r.Shards) == 0:
		return nil, p.errorAt(start, `there are no shards; add "shards": [{"name": "shard-a", "members": ["127.0.0.1:7011"]}]`)
	case len(r.Shards) > common.MaxServers || len(r.Shards)*r.VirtualNodes > common.MaxShards:
		return nil, p.errorAt(start, "this is past the limit of %d shards, or of %d virtual nodes in all", common.MaxServers, common.MaxShards)
	}
	slices.SortFunc(r.Shards, func(a, b protocol.Group) int { return strings.Compare(a.Name, b.Name) })
	return r, nil
}

func (p *parser) shard() (shard protocol.Group, err error) {
	start := p.here()
	err = p.object(map[string]func() error{
		"name": func() (err error) {
			shard.Name, err = p.unique(checkName)
			return err
		},
		"members": func() error {
			return p.list(func() error {
				member, err := p.unique(memberAddress)
				shard.Members = append(shard.Members, member)
				return err
			})
		},
	})
	switch n := len(shard.Members); {
	case err != nil:
	case shard.Name == "":
		err = p.errorAt(start, `this shard has no "name"; give it one`)
	case n != 1 && n != 3 && n != 5:
		err = p.errorAt(start, `%s has %d "members"; give it 1, 3 or 5 addresses`, shard.Name, n)
	}
	slices.Sort(shard.Members)
	return shard, err
}

func checkName(name string) (string, error) {
	if !protocol.IsGroupName(name) {
		return "", fmt.Errorf("%.80q cannot name a shard; use 1 to 64 letters, digits, dots, dashes and underscores", name)
	}
	return name, nil
}

func memberAddress(text string) (string, error) {
	bare := text
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL && strings.EqualFold(scheme, "http") {
		bare = strings.TrimSuffix(rest, "/")
	}
	normal, err := rpc.ParseAddress(bare)
	if err != nil || !strings.Contains(bare, ":") || strings.HasSuffix(normal, ":0") || rpc.IsWildcard(normal) {
		return "", fmt.Errorf("%.80q is not a member's address; write HOST:PORT or http://HOST:PORT", text)
	}
	return normal, nil
}

// unique reads a string that check accepts, and that has not been read before.
func (p *parser) unique(check func(string) (string, error)) (string, error) {
	at, text := p.here(), ""
	if p.tokens.Decode(&text) != nil {
		return "", p.errorAt(at, "expected a string in quotes")
	}
	value, err := check(text)
	if err != nil {
		return "", p.errorAt(at, "%v", err)
	}
	if p.seen[value] {
		return "", p.errorAt(at, "%s is repeated; give each name and address once", value)
	}
	p.seen[value] = true
	return value, nil
}

func (p *parser) object(fields map[string]func() error) error {
	read := map[string]bool{}
	return p.sequence('{', "an object in braces", func() error {
		at := p.here()
		token, _ := p.tokens.Token() // The text is valid JSON, so this is a field's name.
		name, _ := token.(string)
		if fields[name] == nil {
			known := slices.Sorted(maps.Keys(fields))
			last := len(known) - 1
			return p.errorAt(at, "unknown field %.80q; the fields here are %s and %s", name, strings.Join(known[:last], ", "), known[last])
		}
		if read[name] {
			return p.errorAt(at, "%q is repeated; give it once", name)
		}
		read[name] = true
		return fields[name]()
	})
}

func (p *parser) list(element func() error) error {
	return p.sequence('[', "a list in brackets", element)
}

func (p *parser) sequence(opening json.Delim, what string, element func() error) error {
	at := p.here()
	if token, _ := p.tokens.Token(); token != opening {
		return p.errorAt(at, "expected %s", what)
	}
	for p.tokens.More() {
		if err := element(); err != nil {
			return err
		}
	}
	_, err := p.tokens.Token()
	return err
}

// here returns the offset of the next token.
func (p *parser) here() int {
	return len(p.text) - len(bytes.TrimLeft(p.text[p.tokens.InputOffset():], " \t\r\n,:"))
}

func (p *parser) errorAt(offset int, format string, args ...any) error {
	before := p.text[:offset]
	line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
	return fmt.Errorf("%s:%d:%d: %s", p.path, line, column, fmt.Sprintf(format, args...))
}
