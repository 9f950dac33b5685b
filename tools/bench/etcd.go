package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"shardkv/tools/bench/load"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// An etcdGroup is three members with the default heartbeat and election
// time-out, which are shardkv's too.
type etcdGroup struct {
	site      *site
	endpoints []string
	members   []int // places at the site
	admin     *clientv3.Client
}

// buildEtcd builds the server from the module in the folder etcd, which pins its version.
func buildEtcd(b *bench) error {
	b.fleet.note("building etcd, which takes a few minutes the first time")
	if err := b.fleet.compile("etcd", filepath.Join("tools", "bench", "etcd"), "."); err != nil {
		return err
	}
	b.report.Versions["etcd"] = versionOf(b.fleet.programs["etcd"])
	return nil
}

func startEtcd(site *site) (_ system, err error) {
	e := &etcdGroup{site: site, endpoints: site.freeAddresses(oneGroup.members)}
	peers := site.freeAddresses(oneGroup.members)
	var roster []string
	for i, peer := range peers {
		roster = append(roster, fmt.Sprintf("member%d=http://%s", i, peer))
	}
	for i, endpoint := range e.endpoints {
		member, err := site.launch("etcd", "--name", fmt.Sprint("member", i), "--data-dir", "data",
			"--listen-client-urls", "http://"+endpoint, "--advertise-client-urls", "http://"+endpoint,
			"--listen-peer-urls", "http://"+peers[i], "--initial-advertise-peer-urls", "http://"+peers[i],
			"--initial-cluster", strings.Join(roster, ","), "--pre-vote", "--logger", "zap", "--log-level", "error")
		if err != nil {
			return nil, err
		}
		e.members = append(e.members, member)
	}
	if e.admin, err = dialEtcd(e.endpoints...); err != nil {
		return nil, err
	}
	site.onStop(func() { e.admin.Close() })
	_, err = e.awaitLeader()
	return e, err
}

func (e *etcdGroup) awaitLeader() (leader int, err error) {
	err = e.site.await("a leader", func() error {
		leader, _, err = e.survey()
		return err
	})
	return leader, err
}

func dialEtcd(endpoints ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
}

// survey finds the leader, and fails unless every member agrees and has applied the same log.
func (e *etcdGroup) survey() (leader int, term uint64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var first *clientv3.StatusResponse
	for i, endpoint := range e.endpoints {
		status, err := e.admin.Status(ctx, endpoint)
		if err != nil {
			return 0, 0, err
		}
		if i == 0 {
			first = status
		}
		if status.Leader == 0 || status.Leader != first.Leader || status.RaftAppliedIndex != first.RaftAppliedIndex {
			return 0, 0, errors.New("the members do not agree")
		}
		if status.Leader == status.Header.MemberId {
			leader = i
		}
	}
	return leader, first.RaftTerm, nil
}

func (e *etcdGroup) leader() (int, uint64, error) {
	leader, term, err := e.survey()
	return e.members[leader], term, err
}

func (e *etcdGroup) ways() []way {
	toLeader := func(connections int) (load.Store, error) {
		leader, err := e.awaitLeader()
		if err != nil {
			return nil, err
		}
		return newEtcdStore(connections, e.endpoints[leader])
	}
	return []way{
		{name: "clientv3, every member", dial: func() (load.Store, error) { return newEtcdStore(1, e.endpoints...) }},
		{name: "clientv3, the leader", dial: func() (load.Store, error) { return toLeader(1) }},
		{name: "clientv3, 4 connections to the leader", dial: func() (load.Store, error) { return toLeader(4) }},
	}
}

// An etcdStore spreads its calls over some clients. Its reads are linearizable.
type etcdStore []*clientv3.Client

func newEtcdStore(clients int, endpoints ...string) (s etcdStore, err error) {
	for range clients {
		client, err := dialEtcd(endpoints...)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s = append(s, client)
	}
	return s, nil
}

func (s etcdStore) pick() *clientv3.Client { return s[rand.IntN(len(s))] }

func (s etcdStore) Get(ctx context.Context, key string) (string, error) {
	reply, err := s.pick().Get(ctx, key)
	if err != nil {
		return "", err
	}
	if len(reply.Kvs) != 1 {
		return "", fmt.Errorf("%s is missing", key)
	}
	return string(reply.Kvs[0].Value), nil
}

func (s etcdStore) Put(ctx context.Context, key, value string) error {
	_, err := s.pick().Put(ctx, key, value)
	return err
}

func (s etcdStore) MultiGet(context.Context, []string) ([]string, error) {
	return nil, errors.ErrUnsupported // no row asks for it
}

func (s etcdStore) MultiPut(ctx context.Context, keys, values []string) error {
	puts := make([]clientv3.Op, len(keys))
	for i, key := range keys {
		puts[i] = clientv3.OpPut(key, values[i])
	}
	_, err := s.pick().Txn(ctx).Then(puts...).Commit()
	return err
}

func (s etcdStore) Close() (err error) {
	for _, client := range s {
		err = errors.Join(err, client.Close())
	}
	return err
}
