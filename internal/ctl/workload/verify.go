package workload

import (
	"context"
	"errors"
	"fmt"

	"shardkv/client"
)

// Findings sort the acknowledged writes by what became of them.
type Findings struct {
	Found          int     // with the right value
	Missing, Wrong []Entry // in the file's order
}

// Verify reads every entry's key. A key that cannot be read is an error, and
// never counts as missing.
func Verify(ctx context.Context, store Store, entries []Entry) (Findings, error) {
	fates := make([]struct{ missing, wrong bool }, len(entries))
	err := forEach(ctx, len(entries), func(ctx context.Context, n int) error {
		value, err := store.Get(ctx, entries[n].Key)
		switch {
		case errors.Is(err, client.ErrNotFound):
			fates[n].missing = true
		case err != nil:
			return fmt.Errorf("cannot read %.80q: %w", entries[n].Key, err)
		default:
			fates[n].wrong = value != entries[n].Value
		}
		return nil
	})
	if err != nil {
		return Findings{}, err
	}
	var findings Findings
	for n, fate := range fates {
		switch {
		case fate.missing:
			findings.Missing = append(findings.Missing, entries[n])
		case fate.wrong:
			findings.Wrong = append(findings.Wrong, entries[n])
		default:
			findings.Found++
		}
	}
	return findings, nil
}
