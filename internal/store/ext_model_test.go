package store_test

import (
	"math/rand/v2"
	"testing"

	"shardkv/internal/store"
	"shardkv/internal/store/storetest"
)

func TestTheMemoryStoreActsAsItsModel(t *testing.T) {
	storetest.CompareWithModel(t, 1, store.NewMemory(), func(*rand.Rand) {})
}
