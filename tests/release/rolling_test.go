package release

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// roll restarts the members as version v, one at a time and in the given order.
// After each, the servers exchange keys and every writer uses all its keys.
func (d *deployment) roll(v version, order []*member, load *load) {
	d.t.Helper()
	for _, m := range order {
		d.restart(m, v)
		d.letTheMajorityLead(m.group)
		if d.controller != nil {
			d.exchange()
		}
		load.awaitProgress()
		d.requireFormat(1)
	}
}

// letTheMajorityLead restarts a leader that is the only member of its version.
// So in the course of an upgrade each version leads a member of the other.
func (d *deployment) letTheMajorityLead(g *group) {
	d.t.Helper()
	leader := d.leader(g)
	hasFellow := slices.ContainsFunc(g.members, func(m *member) bool { return m != leader && m.version == leader.version })
	if len(g.members) > 1 && !hasFellow {
		d.restart(leader, leader.version)
	}
}

// deployForRolling starts a cluster of the release: a controller of three,
// two groups of three, and two servers of one member. If one of those two is
// the first to change its version and the other is the last, then there are
// moves between the versions at every step.
func deployForRolling(t *testing.T) (d *deployment, first, last []*member) {
	d = deploy(t, released, 3, 3, 3, 1, 1)
	d.exchange()
	return d, d.servers[2].members, d.servers[3].members
}

func TestAnUpgradeCanBeUndoneOneProcessAtATime(t *testing.T) {
	d, first, last := deployForRolling(t)
	samples, load := putSamples(t, d.client), d.startLoad()
	order := slices.Concat(first, d.servers[0].members, d.servers[1].members, d.controller.members, last)

	d.roll(current, order, load)
	d.roll(released, order, load)

	requireHolds(t, d.client, samples, load.finish())
	require.Empty(t, d.status().Losses)
}
