package redis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/alexedwards/scs/goredisstore"
	"github.com/alexedwards/scs/v2"
	"github.com/go-redsync/redsync/v4"
	redsyncpool "github.com/go-redsync/redsync/v4/redis/goredis/v9"
	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/tests/harness/cluster"
)

// scsLogins logs a user in and out in each round. One more stays logged in throughout.
func scsLogins(t *testing.T, address string) round {
	sessions := scs.New()
	sessions.Store = goredisstore.New(dialGoRedis(t, address))
	site := sessions.LoadAndSave(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch r.URL.Path {
		case "/login":
			err = sessions.RenewToken(r.Context())
			sessions.Put(r.Context(), "user", r.FormValue("user"))
		case "/logout":
			err = sessions.Destroy(r.Context())
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, sessions.GetString(r.Context(), "user")) // A recorder takes everything.
	}))
	visit := func(ctx context.Context, path string, cookies []*http.Cookie, user string) ([]*http.Cookie, error) {
		request, response := httptest.NewRequestWithContext(ctx, "GET", path, nil), httptest.NewRecorder()
		for _, cookie := range cookies {
			request.AddCookie(cookie)
		}
		site.ServeHTTP(response, request)
		if response.Code != http.StatusOK || response.Body.String() != user {
			return nil, fmt.Errorf("%s answered %d %q to the user %q", path, response.Code, response.Body, user)
		}
		return response.Result().Cookies(), nil
	}

	regular, err := visit(cluster.Context(t), "/login?user=alice", nil, "alice")
	require.NoError(t, err)
	return func(ctx context.Context) error {
		guest, login := visit(ctx, "/login?user=zoe", nil, "zoe")
		_, remembered := visit(ctx, "/", guest, "zoe")
		_, logout := visit(ctx, "/logout", guest, "")
		_, forgotten := visit(ctx, "/", guest, "")
		_, stillRemembered := visit(ctx, "/", regular, "alice")
		return errors.Join(login, remembered, logout, forgotten, stillRemembered)
	}
}

// redsyncLocks has three clients contend for a lock in each round. Another lock
// is held throughout, so a move or a failover that dropped it cannot go unseen.
func redsyncLocks(t *testing.T, address string) round {
	var clients [3]*redsync.Redsync
	for i := range clients {
		clients[i] = redsync.New(redsyncpool.NewPool(dialGoRedis(t, address)))
	}
	require.NoError(t, clients[0].NewMutex("always", redsync.WithExpiry(time.Hour)).LockContext(cluster.Context(t)))
	store := dialGoRedis(t, address)

	type tenure struct{ from, to time.Time }
	return func(ctx context.Context) error {
		var contenders errgroup.Group
		tenures := make([]tenure, len(clients))
		for i, c := range clients {
			contenders.Go(func() error {
				mutex := c.NewMutex("printer")
				// It gives up after about five seconds, which another's turn may take during a failover.
				for err := mutex.LockContext(ctx); err != nil; err = mutex.LockContext(ctx) {
					if ctx.Err() != nil {
						return fmt.Errorf("locking: %w", err)
					}
				}
				from := time.Now()
				// Some work gives the others time to barge in.
				if err := store.Incr(ctx, "pages").Err(); err != nil {
					return err
				}
				// A lock runs out after eight seconds, and then rightly passes on.
				until := mutex.Until()
				tenures[i] = tenure{from, slices.MinFunc([]time.Time{time.Now(), until}, time.Time.Compare)}
				if released, err := mutex.UnlockContext(ctx); !released && time.Now().Before(until) {
					return fmt.Errorf("the holder could not unlock: %w", err)
				}
				return nil
			})
		}
		if err := contenders.Wait(); err != nil {
			return err
		}
		slices.SortFunc(tenures, func(a, b tenure) int { return a.from.Compare(b.from) })
		for i := 1; i < len(tenures); i++ {
			if tenures[i].from.Before(tenures[i-1].to) {
				return fmt.Errorf("the lock was held twice: %v", tenures)
			}
		}
		// Only a refusal counts, because an attempt may also run out of time.
		for ctx.Err() == nil {
			err := clients[1].NewMutex("always").TryLockContext(ctx)
			if err == nil {
				return errors.New("the lock that is never released was taken again")
			}
			if _, refused := errors.AsType[*redsync.ErrTaken](err); refused {
				return nil
			}
		}
		return ctx.Err()
	}
}

// goRedisBank moves money between the groups with WATCH and MULTI, while an auditor adds it up.
func goRedisBank(t *testing.T, address string) round {
	const opening, tellers = 100, 3
	c, accounts := dialGoRedis(t, address), []string{"alice", "bob", "yann", "zoe"}
	for _, account := range accounts {
		require.NoError(t, c.Set(cluster.Context(t), account, opening, 0).Err())
	}

	transfer := func(ctx context.Context, from, to string) error {
		return c.Watch(ctx, func(tx *goredis.Tx) error {
			source, sourceErr := tx.Get(ctx, from).Int()
			target, targetErr := tx.Get(ctx, to).Int()
			if err := errors.Join(sourceErr, targetErr); err != nil {
				return err
			}
			// With SET, unlike INCRBY, a change that WATCH missed alters the total.
			amount := 1 + rand.IntN(10)
			_, err := tx.TxPipelined(ctx, func(p goredis.Pipeliner) error {
				p.Set(ctx, from, source-amount, 0)
				p.Set(ctx, to, target+amount, 0)
				return nil
			})
			return err
		}, from, to)
	}
	audit := func(ctx context.Context) error {
		p := c.TxPipeline()
		var balances []*goredis.StringCmd
		for _, account := range accounts {
			balances = append(balances, p.Get(ctx, account))
		}
		if _, err := p.Exec(ctx); err != nil {
			return err
		}
		total := 0
		for _, balance := range balances {
			amount, err := strconv.Atoi(balance.Val())
			if err != nil {
				return err
			}
			total += amount
		}
		if total != opening*len(accounts) {
			return fmt.Errorf("the total is %d: %v", total, balances)
		}
		return nil
	}

	return func(ctx context.Context) error {
		var staff errgroup.Group
		for range tellers {
			staff.Go(func() error {
				pair := rand.Perm(len(accounts))
				for {
					if err := transfer(ctx, accounts[pair[0]], accounts[pair[1]]); !errors.Is(err, goredis.TxFailedErr) {
						return err
					}
				}
			})
		}
		staff.Go(func() error { return audit(ctx) })
		return errors.Join(staff.Wait(), audit(ctx))
	}
}
