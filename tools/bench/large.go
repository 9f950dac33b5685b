package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"shardkv/common"
	"shardkv/tools/bench/load"
)

// sampleLarge has one more caller write and read a value of the largest size,
// through the same client as the small calls.
func sampleLarge(c *contender) (got figures, err error) {
	const key = "large"
	stamp := string(c.newStamp())
	value := strings.Repeat(stamp, common.MaxValueBytes/len(stamp))
	var rate float64
	err = c.connected(func(s load.Store) error {
		if _, err := c.during(steady, s, c.keys, load.Sleep(c.round/load.WarmUpsPerRound)); err != nil {
			return err
		}
		got, err = c.during(steady, s, c.keys, func() error {
			began, calls := time.Now(), 0
			for ; time.Since(began) < c.round; calls += 2 {
				if err := writeAndRead(s, key, value); err != nil {
					return err
				}
			}
			rate = float64(calls) / time.Since(began).Seconds()
			return nil
		})
		got[largeRate] = rate
		return err
	})
	return got, err
}

func writeAndRead(s load.Store, key, value string) error {
	if err := s.Put(context.Background(), key, value); err != nil {
		return err
	}
	read, err := s.Get(context.Background(), key)
	if err == nil && read != value {
		return errors.New("the large value came back changed")
	}
	return err
}
