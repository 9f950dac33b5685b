// Package lab is the cluster behind the lab's page: the real controller, servers
// and clients on the simulated network, where a learner decides what becomes of each
// message. Time passes only during an action.
//
// A run is a list of actions, each a line of text. The page keeps that list, and
// goes back in time by starting a new Lab and doing fewer of them.
package lab

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
	"shardkv/shardcontroller"
)

const (
	controllerHost = "controller"
	// Cluster commands come from a host of their own, so that they tell no client of a new config.
	operatorHost = "operator"
)

var (
	serverHosts = []string{"ant", "bee", "cat"}
	clientHosts = []string{"x", "y"}
)

// address is also a server's name.
func address(host string) string { return host + ":1" }

// A Lab is one run. It needs a clock that stands still while any goroutine can
// run, as in a synctest bubble or under the page's host.js.
type Lab struct {
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	network    *simnet.Network
	journal    *trace.Journal
	post       *post
	controller *shardcontroller.Controller
	machines   map[string]*machine
	prompts    map[string]*prompt

	keys       []string // that the learner has used
	unread     []string // by the last check
	told       int      // how many of the journal's entries have been in a Step
	violations []*trace.Violation
	began      time.Duration      // when the learner took over
	frozen     map[[2]string]bool // by host and range, as last noted
}

// A Step is what the page shows after an action.
type Step struct {
	At         time.Duration      `json:"at"`
	Scene      trace.Scene        `json:"scene"`
	Messages   []Message          `json:"messages"`
	Clients    []Client           `json:"clients"`
	Cuts       []link             `json:"cuts"`
	Entries    []trace.Entry      `json:"entries"` // since the step before
	Violations []*trace.Violation `json:"violations"`
	AtRest     bool               `json:"atRest"` // Nothing is under way.
	// Stories has each key's, after "check".
	Stories map[string][]trace.Entry `json:"stories,omitempty"`
	// Unread has the keys that "check" could not read, and so says nothing about.
	Unread []string `json:"unread,omitempty"`
	// Refusal says why the action was not done.
	Refusal string `json:"refusal,omitempty"`
}

// opening gives every run its first keys.
var opening = []string{
	"x move ant 0 M", "x move bee N Z", "settle",
	"x put apple red", "x put kiwi 4", "x put pear green", "settle",
	"y get pear", "settle",
}

// Start starts a cluster.
func Start() (*Lab, error) {
	l := &Lab{network: simnet.New(), journal: &trace.Journal{NotesCallMessages: true}, machines: map[string]*machine{}, prompts: map[string]*prompt{}}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.network.Watch(l.journal)
	l.post = newPost(l.network, l.journal)
	var err error
	l.controller, err = shardcontroller.Start(shardcontroller.Options{
		Listen: address(controllerHost), Network: l.network.Host(controllerHost), Logger: l.journal.Logger(controllerHost),
	})
	if err != nil {
		return nil, err
	}
	for _, host := range serverHosts {
		l.machines[host] = &machine{host: host}
		l.startServer(l.machines[host])
		l.settle()
	}
	for id, host := range append([]string{operatorHost}, clientHosts...) {
		c, err := client.Dial(l.ctx, address(controllerHost), client.WithNetwork(l.network.Host(host)))
		if err != nil {
			l.Close()
			return nil, err
		}
		l.prompts[host] = l.startPrompt(trace.Caller{Journal: l.journal, Client: c, Host: host, ID: id})
	}
	for _, action := range opening {
		if err := l.act(strings.Fields(action)); err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

// Close stops the cluster.
func (l *Lab) Close() {
	l.stop()
	l.running.Wait()
	l.controller.Close()
	l.post.close()
	l.network.Close()
}

// Do carries out one action. The empty action only looks, and ends a puzzle's setup.
func (l *Lab) Do(action string) Step {
	words := strings.Fields(action)
	var step Step
	if len(words) == 0 {
		l.began = l.journal.Now()
	}
	if err := l.act(words); err != nil {
		step.Refusal = err.Error()
	} else if slices.Equal(words, []string{"check"}) {
		step.Unread = l.unread
		step.Stories = map[string][]trace.Entry{}
		for _, key := range l.keys {
			step.Stories[key] = l.journal.Story(key, l.began)
		}
	}
	l.findViolations()

	step.At, step.Scene, step.AtRest = l.journal.Now(), l.look(), l.atRest()
	step.Messages, step.Cuts, step.Violations = l.post.list(), l.post.cutLinks(), l.violations
	for _, host := range clientHosts {
		step.Clients = append(step.Clients, l.prompts[host].describe(l.keys))
	}
	step.Entries = l.journal.Entries(l.told)
	l.told += len(step.Entries)
	for i, e := range step.Entries {
		step.Entries[i].Text = durations.ReplaceAllString(withoutPorts.Replace(e.Text), "$1")
	}
	return step
}

var withoutPorts = strings.NewReplacer("ant:1", "ant", "bee:1", "bee", "cat:1", "cat", " at controller:1", "")

// durations matches the times in a server's log of a move. Here they only count the learner's steps.
var durations = regexp.MustCompile(`^(move \d+: (?:gave|received) .*) in \d.*`)

func (l *Lab) act(words []string) error {
	if len(words) == 0 {
		return nil
	}
	verb, args := words[0], words[1:]
	var err error
	switch {
	case slices.Contains(clientHosts, verb):
		err = l.command(verb, args)
	case verb == "step":
		l.step()
		return nil
	case verb == "wait":
		l.journal.Note("", "wait", "a second passes")
		l.pass(time.Second)
		return nil
	case verb == "settle":
		l.settle()
	case verb == "check":
		l.check()
	case len(args) == 1 && (verb == "crash" || verb == "restart"):
		err = l.switchServer(args[0], verb == "restart")
	case len(args) == 2 && (verb == "cut" || verb == "mend"):
		err = l.post.switchLink(args[0], args[1], verb == "cut")
	case len(args) == 1:
		err = l.post.handle(verb, args[0])
	default:
		err = fmt.Errorf("%.40q is not an action", strings.Join(words, " "))
	}
	if err == nil {
		l.pass(tick)
	}
	return err
}

// tick is how long an action takes. The programs do all that they can meanwhile.
const tick = time.Millisecond

// pass lets time pass. No message and no log shows a freeze, so it looks for those.
func (l *Lab) pass(length time.Duration) {
	time.Sleep(length)
	frozen := map[[2]string]bool{}
	for _, s := range l.look().Servers {
		for _, span := range s.Phases {
			where := [2]string{s.Host, span.Range}
			frozen[where] = span.Name == trace.Frozen
			if frozen[where] && !l.frozen[where] {
				l.journal.Note(s.Host, "frozen", "freezes "+span.Range)
			} else if !frozen[where] && l.frozen[where] {
				l.journal.Note(s.Host, "unfrozen", "unfreezes "+span.Range)
			}
		}
	}
	l.frozen = frozen
}

// step delivers the oldest message that is not delayed. If there is none, it lets
// time pass until something happens, for one poll at most. It reports whether anything did.
func (l *Lab) step() bool {
	if l.post.deliverOldest() {
		l.pass(tick)
		return true
	}
	entries := len(l.journal.Entries(l.told))
	for range protocol.DefaultPollInterval/(5*tick) + 1 {
		time.Sleep(5 * tick)
		if l.post.canDeliver() || len(l.journal.Entries(l.told)) > entries {
			l.pass(0)
			return true
		}
	}
	return false
}

// settle ends every fault, and runs until the cluster is at rest.
func (l *Lab) settle() {
	const mostSteps = 500 // A student's cluster may never come to rest.
	l.post.mendAll()
	for _, host := range serverHosts {
		if m := l.machines[host]; m != nil && !m.isOn() {
			l.startServer(m)
		}
	}
	for range mostSteps {
		if !l.step() && l.atRest() {
			return
		}
	}
}

// check settles the cluster, and then reads every key.
func (l *Lab) check() {
	l.settle()
	before := len(l.journal.Entries(0))
	for _, key := range l.keys {
		l.prompts[clientHosts[0]].enqueue([]string{"get", key})
	}
	l.settle()
	since := l.journal.Entries(before)
	l.unread = slices.DeleteFunc(slices.Clone(l.keys), func(key string) bool {
		return slices.ContainsFunc(since, func(e trace.Entry) bool { return e.Key == key && strings.HasPrefix(e.Text, "get ") })
	})
}

func (l *Lab) look() trace.Scene { return trace.Look(l.network, controllerHost, l.keys) }

func (l *Lab) atRest() bool {
	busy := len(l.post.list()) > 0
	for _, p := range l.prompts {
		busy = busy || p.isBusy()
	}
	for _, m := range l.machines {
		busy = busy || m.starting.Load()
	}
	scene := l.look()
	for _, s := range scene.Servers {
		busy = busy || slices.ContainsFunc(s.Phases, func(span trace.Stretch) bool { return span.Name != trace.Serving })
	}
	for _, held := range scene.Holders {
		busy = busy || slices.ContainsFunc(scene.Owners, func(owned trace.Stretch) bool {
			return owned.Name != held.Name && owned.From < held.To && held.From < owned.To
		})
	}
	return !busy
}

// findViolations keeps the first violation on each key.
func (l *Lab) findViolations() {
	for _, key := range l.keys {
		if slices.ContainsFunc(l.violations, func(v *trace.Violation) bool { return v.Key == key }) {
			continue
		}
		v, err := l.journal.Violation(key)
		if err != nil {
			l.journal.Note("", "error", err.Error())
		}
		if v == nil {
			continue
		}
		for _, host := range serverHosts {
			if slices.Contains(l.machines[host].keysAtCrash, key) {
				v.Meaning += fmt.Sprintf(" Note that %s crashed with %s in its memory. Only a disk or a second copy can save a key from that.", host, key)
			}
		}
		l.violations = append(l.violations, v)
	}
}

var errNoSuchServer = errors.New("the servers are " + strings.Join(serverHosts, ", "))
