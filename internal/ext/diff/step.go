package diff

import (
	"errors"
	"slices"

	"shardkv/internal/protocol"
)

// This file finds the step between two configs, and takes it. A span names its
// server by an index, and one join shifts many indexes. So a span counts as
// unchanged if its server's name is.

var errMisfit = errors.New("the controller sent changes that do not fit the last config")

func stepBetween(old, next *protocol.Config) protocol.ConfigStep {
	first, last, shared := 0, 0, min(len(old.Groups), len(next.Groups))
	for first < shared && sameGroup(old.Groups[first], next.Groups[first]) {
		first++
	}
	for first+last < shared && sameGroup(old.Groups[len(old.Groups)-1-last], next.Groups[len(next.Groups)-1-last]) {
		last++
	}
	indexes := newIndexes(old.Groups, next.Groups)
	return protocol.ConfigStep{
		Groups:    slices.Clone(next.Groups[first : len(next.Groups)-last]),
		KeptFirst: uint64(first),
		KeptLast:  uint64(last),
		Shards:    changesBetween(old.Shards, next.Shards, indexes),
		Holdings:  changesBetween(old.Holdings, next.Holdings, indexes),
	}
}

func sameGroup(a, b protocol.Group) bool {
	return a.Name == b.Name && a.ID == b.ID && slices.Equal(a.Members, b.Members)
}

// newIndexes returns where each old group is in next, or len(next) if it is not there.
func newIndexes(old, next []protocol.Group) []uint64 {
	byName := make(map[string]int, len(next))
	for i, group := range next {
		byName[group.Name] = i
	}
	indexes := make([]uint64, len(old))
	for i, group := range old {
		index, stays := byName[group.Name]
		if !stays {
			index = len(next)
		}
		indexes[i] = uint64(index)
	}
	return indexes
}

func changesBetween(old, next []protocol.GroupSpan, indexes []uint64) (changes protocol.SpanChanges) {
	for _, was := range old {
		for len(next) > 0 && next[0].Span.Start < was.Span.Start {
			changes.Added, next = append(changes.Added, next[0]), next[1:]
		}
		if len(next) > 0 && next[0].Span == was.Span && next[0].Group == indexes[was.Group] {
			next = next[1:]
		} else {
			changes.Dropped = append(changes.Dropped, was.Span.Start)
		}
	}
	changes.Added = append(changes.Added, next...)
	return changes
}

func entries(step protocol.ConfigStep) int {
	return len(step.Groups) + len(step.Shards.Dropped) + len(step.Shards.Added) + len(step.Holdings.Dropped) + len(step.Holdings.Added)
}

// applyChanges returns a new config, and leaves old as it is.
func applyChanges(old *protocol.Config, changes *protocol.ConfigChanges) (*protocol.Config, error) {
	config := changes.Config
	config.Groups, config.Shards, config.Holdings = old.Groups, old.Shards, old.Holdings
	for _, step := range changes.Steps {
		count := uint64(len(config.Groups))
		if step.KeptFirst > count || step.KeptLast > count-step.KeptFirst {
			return nil, errMisfit
		}
		groups := slices.Concat(config.Groups[:step.KeptFirst], step.Groups, config.Groups[count-step.KeptLast:])
		indexes := newIndexes(config.Groups, groups)
		config.Groups = groups
		config.Shards = applyToSpans(config.Shards, step.Shards, indexes)
		config.Holdings = applyToSpans(config.Holdings, step.Holdings, indexes)

		hasNoGroup := func(s protocol.GroupSpan) bool { return s.Group >= uint64(len(groups)) }
		if slices.ContainsFunc(config.Shards, hasNoGroup) || slices.ContainsFunc(config.Holdings, hasNoGroup) {
			return nil, errMisfit
		}
	}
	return &config, nil
}

func applyToSpans(old []protocol.GroupSpan, changes protocol.SpanChanges, indexes []uint64) []protocol.GroupSpan {
	dropped, added := changes.Dropped, changes.Added
	next := make([]protocol.GroupSpan, 0, len(old)+len(added))
	for _, was := range old {
		for len(added) > 0 && added[0].Span.Start < was.Span.Start {
			next, added = append(next, added[0]), added[1:]
		}
		if len(dropped) > 0 && dropped[0] == was.Span.Start {
			dropped = dropped[1:]
		} else {
			next = append(next, protocol.GroupSpan{Span: was.Span, Group: indexes[was.Group]})
		}
	}
	return append(next, added...)
}
