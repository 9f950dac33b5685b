package lesson

import (
	"fmt"
	"strings"

	"shardkv/internal/balance/balancer"
	"shardkv/server"
)

// A picture of the keyspace has a row for each server, so it needs no colour.

// alphabet heads the columns of the whole keyspace: a key's first character.
const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

type row struct{ name, strip, remark string }

func (s *stage) draw(rows ...row) {
	width := 0
	for _, r := range rows {
		width = max(width, len(r.name))
	}
	lines := make([]string, len(rows))
	for i, r := range rows {
		lines[i] = fmt.Sprintf("%-*s  %s  %s", width, r.name, r.strip, r.remark)
	}
	s.print(picture, "  ", lines)
}

// strip has a mark for each column: # where the server owns and holds the
// column's position, o where it only owns it, h where it only holds it.
func strip(c *balancer.Cluster, server string, positions []string) string {
	marks := []byte(strings.Repeat(".", len(positions)))
	for i, position := range positions {
		owner, _ := c.Owners.At(position)
		holder, _ := c.Holders.At(position)
		switch {
		case owner == server && holder == server:
			marks[i] = '#'
		case owner == server:
			marks[i] = 'o'
		case holder == server:
			marks[i] = 'h'
		}
	}
	return string(marks)
}

func letterStrip(c *balancer.Cluster, server string) string {
	return strip(c, server, strings.Split(alphabet, ""))
}

// drawKeys draws the whole keyspace, and what each server has in its store.
func (c *cluster) drawKeys() {
	rows, now := []row{{strip: alphabet}}, c.survey(c.running)
	for _, name := range c.names() {
		rows = append(rows, row{name, letterStrip(now, name), contents(c.servers[name])})
	}
	c.draw(rows...)
}

func contents(s *server.Server) string {
	var pairs []string
	for key, value := range s.All() {
		pairs = append(pairs, key+"="+value)
	}
	return strings.Join(pairs, " ")
}
