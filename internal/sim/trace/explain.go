package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// A Violation is a key whose calls cannot all have been answered rightly.
type Violation struct {
	Key     string        `json:"key"`
	At      time.Duration `json:"at"`      // when the first wrong answer was given
	Summary string        `json:"summary"` // the calls that matter
	Meaning string        `json:"meaning"` // what is wrong with them
	Story   []Entry       `json:"story"`   // those calls, and the protocol's events between them

	history []call // up to the wrong answer
}

func (v *Violation) String() string {
	return fmt.Sprintf("%s.\n%s\n\n%s", v.Summary, v.Meaning, lines(v.Story))
}

// Keys returns the keys on which calls have been made, in order.
func (j *Journal) Keys() (keys []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, c := range j.calls {
		keys = append(keys, c.key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (j *Journal) callsOn(key string) (calls []call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, c := range j.calls {
		if c.key == key {
			calls = append(calls, *c)
		}
	}
	slices.SortFunc(calls, func(a, b call) int { return int(a.start - b.start) })
	return calls
}

// FirstViolation returns the violation that came first on any key, or nil.
func (j *Journal) FirstViolation() (first *Violation, err error) {
	for _, key := range j.Keys() {
		v, err := j.Violation(key)
		if err != nil {
			return nil, err
		}
		if first == nil || (v != nil && v.At < first.At) {
			first = v
		}
	}
	return first, nil
}

// Violation checks one key. It returns nil if the key's history is linearizable.
func (j *Journal) Violation(key string) (*Violation, error) {
	calls := j.callsOn(key)
	switch porcupine.CheckOperationsTimeout(model, operations(calls), searchTimeout) {
	case porcupine.Ok:
		return nil, nil
	case porcupine.Unknown:
		return nil, fmt.Errorf("the calls on %q could not be checked in %v", key, searchTimeout)
	}
	history := untilFirstWrongAnswer(calls)
	wrong := history[len(history)-1]
	wire := j.wireOf(key, history)
	proof := essential(history)
	meaning := meaningOf(proof)
	if twice, found := appendedTwice(history, wire); found {
		proof = []call{twice, wrong}
		meaning = fmt.Sprintf("The append of %s was made once, and applied twice.", shorten(twice.value))
	} else if twice, found := repeatedOverwrite(history, proof, wire); found && !slices.Contains(proof, twice) {
		proof = slices.Insert(proof, 0, twice)
		meaning = fmt.Sprintf("%s was made once, and applied twice. The second time undid what had been written meanwhile.", twice.request())
	}

	var phrases []string
	for _, c := range proof {
		phrases = append(phrases, wire.phrase(c))
	}
	told := proof
	if source, found := sourceOf(history); found && !slices.Contains(proof, source) {
		told = append([]call{source}, proof...)
	}
	return &Violation{
		Key: key, At: wrong.end, Summary: strings.Join(phrases, "; "), Meaning: meaning,
		Story: wire.story(told, proof[0].start, wrong.end), history: history,
	}, nil
}

// Story tells the last few calls on a key since some time, with the protocol's events.
func (j *Journal) Story(key string, since time.Duration) []Entry {
	const mostCalls = 6
	calls := j.callsOn(key)
	told := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.start < since })
	if len(told) > mostCalls {
		told = told[len(told)-mostCalls:]
		since = told[0].start
	}
	return j.wireOf(key, calls).story(told, since, j.Now())
}

// meaningOf says what is wrong with the last call of a proof.
func meaningOf(proof []call) string {
	wrong := proof[len(proof)-1]
	for _, earlier := range slices.Backward(proof[:len(proof)-1]) {
		if earlier.unknown || earlier.refused || earlier.end > wrong.start {
			continue
		}
		if earlier.verb == get {
			return fmt.Sprintf("An earlier get had seen %v, and nothing that was written since explains the later answer.", earlier.saw)
		}
		return "That write had been acknowledged before the last call began, yet the call did not see it. " +
			"The write was lost or undone, or the answer came from an old copy."
	}
	if len(proof) == 1 {
		return "No calls could have given the key that value. A write that failed, or an old one, took effect."
	}
	return "No order of these calls explains their answers."
}

// appendedTwice finds an append that the last call saw more often than it was written.
func appendedTwice(history []call, w *wire) (call, bool) {
	wrong := history[len(history)-1]
	// A learner may write the same value often. Only the messages tell such writes apart.
	for _, suspect := range slices.Backward(history) {
		if suspect.verb == appendTo && len(w.applications(suspect)) > 1 && strings.Count(wrong.saw.value, suspect.value) > 1 {
			return suspect, true
		}
	}
	for _, suspect := range history {
		if suspect.verb != appendTo {
			continue
		}
		written := 0
		for _, c := range history {
			written += strings.Count(c.value, suspect.value)
		}
		if strings.Count(wrong.saw.value, suspect.value) > written {
			return suspect, true
		}
	}
	return call{}, false
}

// repeatedOverwrite finds a put or delete whose second copy was applied between a proof's
// last two calls, and explains the wrong answer. Only the messages show a second copy.
func repeatedOverwrite(history, proof []call, w *wire) (call, bool) {
	wrong := proof[len(proof)-1]
	if len(proof) < 2 || !wrong.returnsValue() {
		return call{}, false
	}
	undone := proof[len(proof)-2]
	from, to := cmp.Or(w.accepted(undone).at, undone.start), cmp.Or(w.accepted(wrong).at, wrong.end)
	isBetween := func(at time.Duration) bool { return from < at && at < to }
	for _, suspect := range slices.Backward(history) {
		applied := w.applications(suspect)
		if (suspect.verb != put && suspect.verb != remove) || len(applied) < 2 || !slices.ContainsFunc(applied[1:], isBetween) {
			continue
		}
		// The answer must be what the suspect left, or that with something appended.
		rest, found := strings.CutPrefix(wrong.saw.value, suspect.value)
		beginsRest := func(c call) bool { return c.verb == appendTo && strings.HasPrefix(rest, c.value) }
		if found && (rest == "" || slices.ContainsFunc(history, beginsRest)) {
			return suspect, true
		}
	}
	return call{}, false
}

// sourceOf finds the latest write whose value the last call saw.
func sourceOf(history []call) (call, bool) {
	wrong := history[len(history)-1]
	for _, c := range slices.Backward(history) {
		if c.value != "" && strings.HasSuffix(wrong.saw.value, c.value) {
			return c, true
		}
	}
	return call{}, false
}

// WritePicture writes a web page that shows the key's calls up to the wrong
// answer, and the story beside them.
func (v *Violation) WritePicture(path string) error {
	shown := operations(v.history)
	for i := range shown {
		shown[i].Return = min(shown[i].Return, int64(v.At)+1)
	}
	_, picture := porcupine.CheckOperationsVerbose(model, shown, searchTimeout)
	for _, e := range v.Story {
		picture.AddAnnotations([]porcupine.Annotation{{Tag: e.Host, Start: int64(e.At), Description: e.Text}})
	}
	return porcupine.VisualizePath(model, picture, path)
}
