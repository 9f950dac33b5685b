package lesson

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/course/experiment"
	"shardkv/internal/ctl/sandbox"
	"shardkv/internal/ctl/ycsb"
	"shardkv/internal/keyspace"
)

const (
	hotRate    = 250 // the requests a second that a server can answer
	hotColumns = 50  // as many as ycsb has runs of keys, so one column is the hot one
	columnKeys = 100
	// The busiest server's requests over the mean, where the text calls them so.
	even, swamped = 1.2, 3.0
)

var hotServers = []string{"ant", "bee", "cat", "dog"}

var hotKeys = Lesson{
	Name: "hot-keys", Question: "What if everyone wants the same few keys?",
	read: "internal/balance/balancer/plan.go", toSee: "where loads go in and moves come out",
	script: func(s *stage) handOver {
		h := hotLoad{stage: s, workload: ycsb.Default()}
		h.workload.Distribution, h.workload.Keys = ycsb.HotPrefix, hotColumns*columnKeys
		s.say(`Four servers share %d keys. We limit each to %d requests a second, as if it
			were a small machine, so together they could answer %d. But 90%% of the requests
			are for %d neighbouring keys: today's news, say.`, h.workload.Keys, hotRate, hotRate*len(hotServers), columnKeys)
		static, dynamic := h.prepare(experiment.ByKeys), h.prepare(experiment.Dynamic)
		before, hot := h.showStatic(static)
		after := h.race(static, dynamic)
		h.showDynamic(dynamic, after, hot)
		s.say(`The same four servers answer %.0f requests a second in place of %.0f, and the
			balancer goes on watching, for tomorrow's news. One thing it cannot mend: a
			single key cannot be split, so one key never gets more than one server.`, after.Throughput(), before.Throughput())
		if !s.ok(nil) {
			return handOver{}
		}
		return handOver{dynamic.Cluster, "So are its callers. Pause the balancer, leave bee with nothing, and ask what the balancer would do about it.", []string{
			"pause", "leave bee", "wait", "join bee", "draw", "plan", "resume",
		}}
	},
}

type hotLoad struct {
	*stage
	workload ycsb.Workload
}

func (h hotLoad) prepare(strategy experiment.Strategy) *experiment.Trial {
	if !h.ok(nil) {
		return nil
	}
	trial, err := experiment.Prepare(h.ctx, experiment.Setup{Strategy: strategy, Servers: hotServers, Rate: hotRate, Workload: h.workload})
	if err == nil {
		h.atEnd(func() error {
			// Requests may well fail once the learner can kill servers and change keys.
			if err := trial.Close(); !h.handedOver {
				return err
			}
			return nil
		})
	}
	h.ok(err)
	return trial
}

// measure returns what each trial does in the coming time.
func (h hotLoad) measure(length time.Duration, trials ...*experiment.Trial) []experiment.Counts {
	counts := make([]experiment.Counts, len(trials))
	for i, trial := range trials {
		counts[i] = trial.Counts()
	}
	h.sleep(length)
	for i, trial := range trials {
		counts[i] = trial.Counts().Since(counts[i])
	}
	return counts
}

// showStatic also returns the column in which the servers report the most requests.
func (h hotLoad) showStatic(static *experiment.Trial) (counts experiment.Counts, hot int) {
	h.step("Static: every server has as many keys")
	h.say("The keys are split evenly, by balance --by-keys. The requests run for a few seconds.")
	p := h.predict("About how many requests a second will the four servers answer together?", rateChoices...)
	if !h.ok(nil) || !h.ok(static.Begin(h.ctx)) {
		return counts, 0
	}
	h.sleep(time.Second) // for the queues to form
	counts = h.measure(2*time.Second, static)[0]
	now := h.survey(static.Cluster)
	hot = h.hottestColumn(now)
	h.drawLoad(now, counts, hot)
	h.check(counts.Imbalance() > swamped, "one server would get most of the requests")
	p.turnedOut(nearestRate(counts))
	h.say(`Equal keys are not equal work. Callers queue at one server while three stand
		nearly idle, and the cluster answers %.0f requests a second. More servers would
		stand idle too.`, counts.Throughput())
	return counts, hot
}

// race shows the two side by side until the dynamic one is even, and returns its last counts.
func (h hotLoad) race(static, dynamic *experiment.Trial) (counts experiment.Counts) {
	h.step("Dynamic: the controller follows the load")
	h.say(`Under shardcontroller --dynamic, servers report where their requests fall, and a
		balancer splits and moves ranges to suit. Here is a second cluster under the same
		load, from the worst start: ant owns everything.`)
	p := h.predict("About how many requests a second will it answer once the balancer is done?", rateChoices...)
	if !h.ok(nil) || !h.ok(dynamic.Begin(h.ctx)) {
		return counts
	}
	h.show("%-6s%-27s%s", "", "static, requests a second", "dynamic")
	second, evenFor := 0, 0
	h.await("the balancer would even out the load", func() bool {
		both := h.measure(time.Second, static, dynamic)
		second++
		h.show("%2d s  %s  %s", second, bar(both[0]), bar(both[1]))
		counts, evenFor = both[1], evenFor+1
		if !(counts.Imbalance() <= even) || counts.Moves > 0 {
			evenFor = 0
		}
		return evenFor == 2
	})
	p.turnedOut(nearestRate(counts))
	return counts
}

// rateChoices are what one to four busy servers answer.
var rateChoices = []string{strconv.Itoa(hotRate), strconv.Itoa(2 * hotRate), strconv.Itoa(3 * hotRate), strconv.Itoa(4 * hotRate)}

func nearestRate(c experiment.Counts) string {
	busyServers := int(math.Round(c.Throughput() / hotRate))
	return rateChoices[min(max(busyServers, 1), len(rateChoices))-1]
}

func bar(c experiment.Counts) string {
	const width = 20
	filled := int(width*c.Throughput()/float64(hotRate*len(hotServers)) + 0.5)
	return fmt.Sprintf("%4.0f %-*s", c.Throughput(), width, strings.Repeat("=", min(width, filled)))
}

func (h hotLoad) showDynamic(dynamic *experiment.Trial, counts experiment.Counts, hot int) {
	h.step("What the balancer did")
	if !h.ok(nil) {
		return
	}
	now := h.survey(dynamic.Cluster)
	h.drawLoad(now, counts, hot)
	h.say("A column stands for %d keys and shows only the first one's owner. Magnify the hot one:", columnKeys)
	positions := h.positions(hot*columnKeys, columnKeys/hotColumns)
	rows := []sandbox.Row{h.heading(hot*columnKeys, columnKeys)}
	for _, name := range hotServers {
		marks := sandbox.Strip(now, name, positions)
		h.check(strings.ContainsAny(marks, "#oh"), "every server would have some of the hot keys")
		rows = append(rows, sandbox.Row{Name: name, Strip: marks})
	}
	h.draw(rows...)
	h.say("It cut the range where the requests divide, and gave every server a piece.")
}

func (h hotLoad) drawLoad(now *balancer.Cluster, counts experiment.Counts, hot int) {
	rows := []sandbox.Row{h.heading(0, h.workload.Keys)}
	for i, name := range hotServers {
		rate := float64(counts.Served[i]) / counts.Length.Seconds()
		rows = append(rows, sandbox.Row{Name: name, Strip: sandbox.Strip(now, name, h.positions(0, columnKeys)), Remark: fmt.Sprintf("%3.0f a second", rate)})
	}
	h.draw(append(rows, sandbox.Row{Strip: strings.Repeat(" ", hot) + "^ hot"})...)
}

func (h hotLoad) heading(first, count int) sandbox.Row {
	last := h.workload.Key(first + count - 1)
	return sandbox.Row{Strip: fmt.Sprintf("%-*s%s", hotColumns-len(last), h.workload.Key(first), last)}
}

// positions returns that of each column's first key.
func (h hotLoad) positions(first, keysPerColumn int) []string {
	positions := make([]string, hotColumns)
	for i := range positions {
		positions[i] = keyspace.Position(h.workload.Key(first + i*keysPerColumn))
	}
	return positions
}

func (h hotLoad) hottestColumn(now *balancer.Cluster) int {
	starts, rates := h.positions(0, columnKeys), make([]uint64, hotColumns)
	for _, report := range now.Loads {
		for _, piece := range report.Requests {
			after := sort.Search(hotColumns, func(i int) bool { return starts[i] > piece.Start })
			rates[max(0, after-1)] += piece.Rate
		}
	}
	return slices.Index(rates, slices.Max(rates))
}
