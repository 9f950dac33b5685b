package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
)

// The workload of transactions that checks a total.

var accounts = []string{"3-account", "9-account", "C-account", "M-account", "S-account", "X-account"}

// There is so little money that accounts are often empty, and so deleted.
const bankTotal = 4

// bank moves money between accounts, and every audit must find all of it.
type bank struct {
	transactors
	world *world
}

func (b *bank) prepare(w *world) {
	b.world = w
	b.dial(w)
	for _, account := range accounts[:bankTotal] {
		w.put(account, "1")
	}
}

func (b *bank) start(n *nemesis, newRandom func() *rand.Rand) {
	b.run(n, newRandom, func(ctx context.Context, c *client.ShardKvClient, random *rand.Rand) {
		if random.IntN(3) == 0 {
			b.world.mayFail(b.audit(ctx, c, random.IntN(len(accounts))))
		} else {
			b.transfer(ctx, c, random)
		}
	}, b.transfer)
}

func (b *bank) check(w *world) { require.NoError(w.t, b.audit(w.t.Context(), w.admin, 0)) }

func balances(tx *client.Tx, names ...string) (amounts []int, err error) {
	items, err := tx.GetItems(names)
	for _, item := range items {
		amount, _ := strconv.Atoi(item.Value) // An absent account has nothing.
		amounts = append(amounts, amount)
	}
	return amounts, err
}

func (b *bank) transfer(ctx context.Context, c *client.ShardKvClient, random *rand.Rand) {
	order := random.Perm(len(accounts))
	pair := []string{accounts[order[0]], accounts[order[1]]}
	b.world.mayFail(b.world.transact(ctx, c, func(tx *client.Tx) error {
		amounts, err := balances(tx, pair...)
		if err != nil {
			return err
		}
		sum := amounts[0] + amounts[1]
		share := random.IntN(sum + 1)
		for i, amount := range []int{share, sum - share} {
			if amount == 0 {
				tx.Delete(pair[i])
			} else {
				tx.Put(pair[i], strconv.Itoa(amount))
			}
		}
		return nil
	}))
}

// audit reads the accounts in two parts, so that transfers can come between.
func (b *bank) audit(ctx context.Context, c *client.ShardKvClient, split int) error {
	var seen []int
	err := b.world.transact(ctx, c, func(tx *client.Tx) error {
		if _, err := balances(tx, accounts[:split]...); err != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
		var err error
		seen, err = balances(tx, accounts...)
		return err
	})
	if err == nil {
		total := 0
		for _, amount := range seen {
			total += amount
		}
		b.world.expect(total == bankTotal, "an audit saw the balances %v, which do not add up to %d", seen, bankTotal)
		b.world.journal.Note("callers", "audit", fmt.Sprint("an audit saw ", seen))
	}
	return err
}
