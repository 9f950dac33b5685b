package balancer

import (
	"fmt"
	"math"
	"slices"
)

// even moves weight to the receivers until no server is more than tolerance, as
// a part of the mean, from its allowance, or until it has made limit moves.
func (d *draft) even(receivers []string, tolerance float64, limit int) {
	donors, slack := d.cluster.Servers, tolerance*d.mean
	for d.moves < limit && len(donors) > 0 && len(receivers) > 0 {
		donor, receiver := d.byExcess(donors)[len(donors)-1], d.byExcess(receivers)[0]
		excess, deficit := d.excess(donor), -d.excess(receiver)
		if excess <= 0 || deficit <= 0 || excess <= slack && deficit <= 2*slack {
			return
		}
		stretches := d.stretchesOf(donor, d.measure, d.bytes())
		w := wish{min(max(excess, slack), deficit), min(deficit+slack/2, excess+deficit-slack/2), math.Inf(1), d.mean}
		r := d.cheapestRun(stretches, w)
		if _, bytes := r.totals(); !d.fits(receiver, bytes) {
			w.maxCost = d.room(receiver)
			r = d.cheapestRun(stretches, w)
			if r == nil || w.maxCost <= 0 {
				receivers = without(receivers, receiver)
				continue
			}
		}
		if r == nil && excess > slack {
			r, receiver = d.displace(stretches, donor, receivers, slack)
		}
		if r == nil {
			donors = without(donors, donor)
			continue
		}
		d.moveRun(r, donor, receiver, d.describeUneven(r, donor, receiver))
	}
}

func without(servers []string, unwanted string) []string {
	return slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return server == unwanted })
}

// displace is for a donor whose points are all too heavy for any receiver. It
// offers the lightest to the server that could best shed other load to take it.
func (d *draft) displace(stretches []stretch, donor string, receivers []string, slack float64) (r run, receiver string) {
	for i, s := range stretches {
		if !s.fixed && s.weight >= lightestRun*d.mean && (r == nil || s.weight < r[0].weight) {
			r = stretches[i : i+1]
		}
	}
	if r == nil {
		return nil, ""
	}
	staying := map[string]float64{}
	for _, p := range d.measure.points {
		if p.weight >= r[0].weight/2 || !d.free(only(p.start)) {
			staying[d.ownerOf(p)] += p.weight
		}
	}
	for _, server := range d.byExcess(receivers) {
		if server != donor && d.fits(server, r[0].cost) && (receiver == "" || staying[server] < staying[receiver]) {
			receiver = server
		}
	}
	if receiver == "" || staying[receiver]+r[0].weight >= d.loads[donor]-slack {
		return nil, ""
	}
	return r, receiver
}

func (d *draft) describeUneven(r run, donor, receiver string) string {
	weight, bytes := r.totals()
	reason := fmt.Sprintf("they have %.1f%% and %.1f%% of the %s, where %.1f%% is even, and this is %.1f%%",
		d.percent(d.loads[donor]), d.percent(d.loads[receiver]), d.measure.noun, d.percent(d.fair), d.percent(weight))
	if bytes > 0 {
		reason += " with about " + sizeText(bytes)
	}
	return reason
}

func (d *draft) percent(weight float64) float64 { return max(0, 100*weight/d.total) }
