package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"shardkv/tools/bench/load"
)

// A proxy is the address of something that speaks the Redis protocol for three servers.
type proxy string

func (v version) startRouter(site *site) (system, error) { return v.startRouterWith(site) }

func startStrictRouter(site *site) (system, error) { return today.startRouterWith(site, "--strict") }

func (v version) startRouterWith(site *site, flags ...string) (system, error) {
	cluster, err := inMemory.startCluster(v, site)
	if err != nil {
		return nil, err
	}
	address := site.freeAddress()
	flags = append(flags, "--controller", cluster.controller, "--listen", site.freeAddress(), "--resp", address)
	if _, err := site.launch(v.program("router"), flags...); err != nil {
		return nil, err
	}
	return awaitProxy(site, address)
}

const nutcrackerConfig = `bench:
  listen: %s
  redis: true
  hash: fnv1a_64
  distribution: ketama
  preconnect: true
  servers:
`

func startNutcracker(site *site) (system, error) {
	address := site.freeAddress()
	config := fmt.Sprintf(nutcrackerConfig, address)
	for i, server := range site.freeAddresses(shards) {
		if err := launchRedis(site, server); err != nil {
			return nil, err
		}
		if _, err := awaitRedis(site, server); err != nil {
			return nil, err
		}
		config += fmt.Sprintf("    - %s:1 server%d\n", server, i)
	}
	file := filepath.Join(site.scratch, "nutcracker.yml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return nil, err
	}
	if _, err := site.launch(nutcracker.program, "--conf-file", file, "--stats-addr", loopback, "--stats-port", port(site.freeAddress())); err != nil {
		return nil, err
	}
	return awaitProxy(site, address)
}

func awaitProxy(site *site, address string) (system, error) {
	return proxy(address), site.await("the proxy", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (p proxy) ways() []way { return []way{{dial: p.dial}} }

// A respStore has a connection for each caller, and sends a batch as a pipeline.
// The Go clients greet with HELLO, on which nutcracker hangs up; and a bare one
// leaves the most time to the proxies.
type respStore chan *respConn

type respConn struct {
	net.Conn
	replies *bufio.Reader
	request []byte
}

func (p proxy) dial() (load.Store, error) {
	s := make(respStore, crowd)
	for range crowd {
		conn, err := net.Dial("tcp", string(p))
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s <- &respConn{Conn: conn, replies: bufio.NewReader(conn)}
	}
	return s, nil
}

func (s respStore) Get(ctx context.Context, key string) (string, error) {
	values, err := s.MultiGet(ctx, []string{key})
	return values[0], err
}

func (s respStore) Put(ctx context.Context, key, value string) error {
	return s.MultiPut(ctx, []string{key}, []string{value})
}

func (s respStore) MultiGet(_ context.Context, keys []string) ([]string, error) {
	return s.pipeline(len(keys), func(c *respConn, i int) { c.add("GET", keys[i]) })
}

func (s respStore) MultiPut(_ context.Context, keys, values []string) error {
	_, err := s.pipeline(len(keys), func(c *respConn, i int) { c.add("SET", keys[i], values[i]) })
	return err
}

func (s respStore) pipeline(commands int, add func(c *respConn, i int)) ([]string, error) {
	c := <-s
	defer func() { s <- c }()
	c.request = c.request[:0]
	for i := range commands {
		add(c, i)
	}
	_, err := c.Write(c.request)
	replies := make([]string, commands)
	for i := 0; i < commands && err == nil; i++ {
		replies[i], err = c.reply()
	}
	return replies, err
}

func (s respStore) Close() (err error) {
	for len(s) > 0 {
		err = errors.Join(err, (<-s).Close())
	}
	return err
}

func (c *respConn) add(words ...string) {
	c.addLength('*', len(words))
	for _, word := range words {
		c.addLength('$', len(word))
		c.request = append(append(c.request, word...), "\r\n"...)
	}
}

func (c *respConn) addLength(kind byte, length int) {
	c.request = append(strconv.AppendInt(append(c.request, kind), int64(length), 10), "\r\n"...)
}

// reply reads OK, a number or a short value. Anything else is an error.
func (c *respConn) reply() (string, error) {
	line, err := c.replies.ReadSlice('\n')
	if err != nil || string(line) == "+OK\r\n" {
		return "", err
	}
	if line[0] == ':' {
		return string(bytes.TrimSpace(line[1:])), nil
	}
	length, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	if err != nil || line[0] != '$' || length < 0 {
		return "", fmt.Errorf("the reply is %q", line)
	}
	body, err := c.replies.Peek(length + len("\r\n"))
	if err != nil {
		return "", err
	}
	value := string(body[:length])
	_, err = c.replies.Discard(len(body))
	return value, err
}
