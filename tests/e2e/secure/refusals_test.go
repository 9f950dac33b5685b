package secure

import (
	"context"
	"crypto/tls"
	stdnet "net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/durable"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/security/access"
	"shardkv/internal/security/mtls"
	"shardkv/net"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/process"
)

// A stub answers Done to whatever gets through.
type stub struct {
	address string
	log     process.Output
	handled atomic.Int64
	*net.Server
}

func startStub(t *testing.T, network net.Network, host string) *stub {
	t.Helper()
	listener, err := network.Listen(host + ":0")
	require.NoError(t, err)
	d := &stub{address: listener.Addr().String()}
	d.Server = rpc.Serve(listener, access.Check(func(context.Context, protocol.Message) (protocol.Message, error) {
		d.handled.Add(1)
		return &protocol.Done{}, nil
	}), func() *protocol.Introduction { return &protocol.Introduction{} }, loggerTo(&d.log))
	t.Cleanup(func() { d.Close() })
	return d
}

func newPool(t *testing.T, network net.Network) *rpc.Pool {
	pool := rpc.NewPool(network)
	t.Cleanup(pool.Close)
	return pool
}

// unchecked listens with a certificate that the programs would not start with.
type unchecked struct {
	net.TCP
	config *tls.Config
}

func (u unchecked) Listen(address string) (stdnet.Listener, error) {
	return tls.Listen("tcp", address, u.config)
}

func load(t *testing.T, dir string, role mtls.Role) *mtls.Identity {
	t.Helper()
	id, err := mtls.Load(dir, role)
	require.NoError(t, err)
	return id
}

func TestBothSidesSayWhyAPeerIsRefused(t *testing.T) {
	ours, theirs := newCerts(t, "127.0.0.2"), newCerts(t, "127.0.0.2")
	node := network(t, ours)
	for name, c := range map[string]struct {
		dialler, listener  net.Network
		host, said, logged string
	}{
		"no certificate":       {net.TCP{}, node, "127.0.0.2", "this program has no certificate", "the peer has no certificate"},
		"a plain listener":     {node, net.TCP{}, "127.0.0.2", "the peer has no certificate", "this program has no certificate"},
		"another cluster":      {network(t, theirs), node, "127.0.0.2", "the peer's certificate is signed by another CA", "it trusts another CA"},
		"another CA's client":  {network(t, handOut(t, ours, theirs, mtls.Client)), node, "127.0.0.2", "client.crt, which is signed by another CA", "the peer's certificate is signed by another CA"},
		"an expired dialler":   {network(t, expired(t, ours)), node, "127.0.0.2", "node.crt, which expired at", "the peer's certificate expired at"},
		"a host that it omits": {node, node, "127.0.0.3", "the peer's certificate does not name the host \"127.0.0.3\"", "node.crt, which does not name the host"},
	} {
		t.Run(name, func(t *testing.T) {
			d, pool := startStub(t, c.listener, c.host), newPool(t, c.dialler)
			for range 10 {
				_, err := pool.CallAddress(t.Context(), d.address, &protocol.Query{})
				require.ErrorContains(t, err, c.said)
				require.ErrorIs(t, err, net.ErrNotSent)
				require.True(t, mtls.Distrusted(err))
			}
			require.Eventually(t, func() bool { return d.log.String() != "" }, 30*time.Second, time.Millisecond)
			d.Close()
			assert.Contains(t, d.log.String(), c.logged)
			assert.Equal(t, 1, strings.Count(d.log.String(), "\n"), "ten attempts, one line")
			assert.Zero(t, d.handled.Load())
		})
	}
}

func TestADiallerChecksTheListenersCertificate(t *testing.T) {
	dir := newCerts(t)
	for want, shown := range map[string]*mtls.Identity{
		"the peer's certificate expired at":    load(t, expired(t, dir), mtls.Node),
		"the peer's certificate is a client's": load(t, dir, mtls.Client),
	} {
		var log process.Output
		d := startStub(t, unchecked{config: shown.Listening()}, "127.0.0.1")
		pool := newPool(t, load(t, dir, mtls.Node).Network(loggerTo(&log)))
		for range 3 {
			_, err := pool.CallAddress(t.Context(), d.address, &protocol.Query{})
			require.ErrorContains(t, err, want)
		}
		assert.Equal(t, 1, strings.Count(log.String(), want))
		assert.Zero(t, d.handled.Load())
	}
}

func TestAClientsCertificateCannotListen(t *testing.T) {
	all := newCerts(t)
	dir := handOut(t, all, all, mtls.Client)
	require.NoError(t, os.Rename(mtls.Client.Certificate(dir), mtls.Node.Certificate(dir)))
	require.NoError(t, os.Rename(mtls.Client.Key(dir), mtls.Node.Key(dir)))
	_, err := server.Start(t.Context(), server.Options{Listen: "0", Network: network(t, dir)})
	assert.ErrorContains(t, err, "is a client's certificate, which cannot act as a server's")
}

func TestAClientsCertificateOpensOnlyAClientsMessages(t *testing.T) {
	dir := newCerts(t, "127.0.0.2")
	d := startStub(t, network(t, dir), "127.0.0.2")
	node, client := newPool(t, network(t, dir)), newPool(t, network(t, handOut(t, dir, dir, mtls.Client)))
	closed := []protocol.Message{
		&protocol.Register{}, &protocol.Poll{}, &protocol.Begin{}, &protocol.Commit{}, &protocol.Abort{}, &protocol.Quit{},
		&protocol.CheckIn{}, &protocol.Chunk{}, &protocol.Notify{}, &protocol.Hello{}, &protocol.RaftBatch{}, &protocol.FetchSnapshot{},
		&protocol.Replace{}, &protocol.AddMember{}, &protocol.MemberList{}, &protocol.Leave{ID: 7}, &protocol.Freeze{}, &protocol.Grant{}, &protocol.Evict{}, &protocol.RaiseVersion{},
	}
	// Each program wires the check in for itself, and it must come before Raft's handler.
	s, err := server.Start(t.Context(), server.Options{Listen: "127.0.0.2:0", Network: network(t, dir), Log: durable.Log(durable.Options{Dir: t.TempDir()})})
	require.NoError(t, err)
	defer s.Close()
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: "127.0.0.2:0", Network: network(t, dir), Log: durable.Log(durable.Options{Dir: t.TempDir()})})
	require.NoError(t, err)
	defer controller.Close()
	for _, address := range []string{d.address, s.Addr(), controller.Addr()} {
		for _, message := range closed {
			_, err := client.CallAddress(t.Context(), address, message)
			assert.ErrorContains(t, err, "a client's certificate cannot act as a server's", "%T", message)
		}
	}
	assert.Zero(t, d.handled.Load())
	for _, message := range closed {
		_, err := node.CallAddress(t.Context(), d.address, message)
		assert.NoError(t, err, "%T", message)
	}
	for _, message := range []protocol.Message{
		&protocol.Read{}, &protocol.Write{}, &protocol.Count{}, &protocol.Scan{}, &protocol.Dump{}, &protocol.QueryKeyStats{},
		&protocol.Query{}, &protocol.QueryStatus{}, &protocol.QuerySurvey{}, &protocol.QueryPlan{}, &protocol.Inspect{}, &protocol.Watch{},
		&protocol.Join{}, &protocol.Leave{Force: true}, &protocol.Move{}, &protocol.Balance{}, &protocol.Rebalance{}, &protocol.Pause{},
		&protocol.QueryUpgrade{}, &protocol.Upgrade{},
	} {
		_, err := client.CallAddress(t.Context(), d.address, message)
		assert.NoError(t, err, "%T", message)
	}
}

func TestAGroupIsReachedPastAMemberThatIsDistrusted(t *testing.T) {
	dir := newCerts(t, "127.0.0.2")
	good, unnamed := startStub(t, network(t, dir), "127.0.0.2"), startStub(t, network(t, dir), "127.0.0.3")
	pool, group := newPool(t, network(t, dir)), protocol.Group{Members: []string{unnamed.address, good.address}}
	_, err := pool.Call(t.Context(), group, &protocol.Query{})
	require.NoError(t, err)

	good.Close()
	assert.Eventually(t, func() bool { // once the dead connection has been noticed
		_, err := pool.Call(t.Context(), group, &protocol.Query{})
		return mtls.Distrusted(err)
	}, 30*time.Second, time.Millisecond, "distrust says more than a closed port")
}
