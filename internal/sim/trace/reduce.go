package trace

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// This file cuts an illegal history of one key down to the calls that matter.
//
// Simply leaving calls out would not do: without the put that it saw, a correct get
// looks wrong too. So a call is *excused* instead. An excused get says nothing, and an
// excused write may or may not have happened. That can only make a history easier to
// accept. If it is still illegal, the calls that are not excused are a true proof.

// searchTimeout bounds each of Porcupine's searches.
const searchTimeout = time.Minute

// untilFirstWrongAnswer returns the history as it stood when it became illegal,
// with the call whose answer made it so as the last.
func untilFirstWrongAnswer(calls []call) []call {
	answered := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.unknown })
	slices.SortFunc(answered, func(a, b call) int { return int(a.end - b.end) })
	first := sort.Search(len(answered)-1, func(i int) bool { return isIllegal(model, upTo(calls, answered[i])) })
	return upTo(calls, answered[first])
}

func upTo(calls []call, last call) (before []call) {
	for _, c := range calls {
		underWay := c.end > last.end
		if c == last || c.start > last.end || (underWay && c.verb == get) {
			continue
		}
		if underWay {
			c.unknown, c.refused = true, false
		}
		before = append(before, c)
	}
	return append(before, last)
}

// essential returns the calls that cannot be excused, of which the last call is one.
func essential(history []call) []call {
	calls := slices.Clone(history)
	// The gets go first, because "this write was lost" says more than "these two gets
	// disagree". Old calls go before new ones, which leaves the shortest story.
	for _, gets := range []bool{true, false} {
		for i := range len(calls) - 1 {
			if (calls[i].verb == get) == gets {
				calls[i].excused = true
				calls[i].excused = isIllegalWithExcuses(calls)
			}
		}
	}
	return slices.DeleteFunc(calls, func(c call) bool { return c.excused })
}

func isIllegal(m porcupine.Model, calls []call) bool {
	return porcupine.CheckOperationsTimeout(m, operations(calls), searchTimeout) == porcupine.Illegal
}

func isIllegalWithExcuses(calls []call) bool {
	var seen []string
	for _, c := range calls {
		if !c.excused {
			seen = append(seen, c.saw.value, c.expected.value)
		}
	}
	// Each excused append doubles the possible values. Those that cannot grow into
	// a value that anyone saw are all alike, so they count as one.
	blur := func(c cell) cell {
		if c.present && !slices.ContainsFunc(seen, func(value string) bool { return strings.HasPrefix(value, c.value) }) {
			c.value = "\x00unseen"
		}
		return c
	}
	lenient := porcupine.NondeterministicModel{
		Init: func() []any { return []any{cell{}} },
		Step: func(state, input, _ any) (possible []any) {
			before, c := state.(cell), input.(call)
			if c.excused {
				possible = append(possible, before)
				c.unknown, c.refused, c.expected = true, false, before
			}
			if after, legal := c.step(before); legal {
				possible = append(possible, blur(after))
			}
			return possible
		},
	}
	return isIllegal(lenient.ToModel(), slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.excused && c.verb == get }))
}
