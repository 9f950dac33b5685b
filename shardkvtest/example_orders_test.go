package shardkvtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"shardkv/client"
	"shardkv/shardkvtest"
)

var (
	errLoggedOut = errors.New("please log in")
	errTooPoor   = errors.New("not enough money")
)

// placeOrder takes the money and makes the order, or does neither, even if this
// program crashes. It is safe to call again with the same id.
func placeOrder(ctx context.Context, kv *client.ShardKvClient, session, id string, price int) error {
	return kv.Transact(ctx, func(tx *client.Tx) error {
		user, err := tx.Get("session:" + session)
		if errors.Is(err, client.ErrNotFound) {
			return errLoggedOut
		} else if err != nil {
			return err
		}
		if _, err := tx.Get("order:" + id); !errors.Is(err, client.ErrNotFound) {
			return err // With no error, an earlier call has placed the order.
		}
		text, err := tx.Get("balance:" + user)
		if err != nil {
			return err
		}
		balance, err := strconv.Atoi(text)
		if err != nil {
			return err
		}
		if balance < price {
			return errTooPoor
		}
		tx.Put("balance:"+user, strconv.Itoa(balance-price))
		tx.Put("order:"+id, fmt.Sprintf("%s paid %d", user, price))
		return nil
	})
}

// An order service uses a transaction for each order, and a lifetime for each
// session. Its warehouse follows the orders.
func Example_orders() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	cluster, err := shardkvtest.New(shardkvtest.Options{})
	check(err)
	defer cluster.Close()
	ctx, kv := context.Background(), cluster.Client

	check(kv.Put(ctx, "balance:ada", "100"))
	check(kv.PutFor(ctx, "session:s1", "ada", 30*time.Minute))

	// A real warehouse would be another program, and would never leave this loop.
	for change, err := range kv.Follow(ctx, client.Range{Prefix: "order:"}) {
		check(err)
		if !change.Synced {
			fmt.Printf("ship %s (%s)\n", change.Key, change.Value)
			break
		}
		check(placeOrder(ctx, kv, "s1", "1", 70))
	}

	fmt.Println("again:", placeOrder(ctx, kv, "s1", "1", 70))
	fmt.Println("another:", placeOrder(ctx, kv, "s1", "2", 70))
	check(kv.Expire(ctx, "session:s1", time.Nanosecond))
	fmt.Println("later:", placeOrder(ctx, kv, "s1", "3", 10))
	fmt.Println(kv.Get(ctx, "balance:ada"))
	// Output:
	// ship order:1 (ada paid 70)
	// again: <nil>
	// another: not enough money
	// later: please log in
	// 30 <nil>
}
