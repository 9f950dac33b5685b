package up

import (
	"fmt"
	"net"
	"strconv"
)

// A Layout is who is in a cluster, where each listens, and how they keep keys.
type Layout struct {
	Controller Group   `json:"controller"`
	Servers    []Group `json:"servers"`
	Settings
}

// Settings are the options of the same names of the controller and the servers.
type Settings struct {
	Placement    string `json:"placement,omitempty"`
	VirtualNodes int    `json:"virtual_nodes,omitempty"`
	Capacity     int    `json:"capacity,omitempty"`
	Dynamic      bool   `json:"dynamic,omitempty"`
	Store        string `json:"store,omitempty"`
}

// A Group is the controller or one server.
type Group struct {
	Name    string   `json:"name"` // empty for a server in memory, which goes by its address
	Members []string `json:"members"`
}

// plan lays a new cluster out. A port is 0 where any free one will do.
func plan(options Options) Layout {
	layout := Layout{Controller: Group{Name: "controller"}, Servers: make([]Group, options.Servers), Settings: options.Settings}
	port := options.Port
	for _, group := range layout.groups() {
		for range options.Replicas {
			group.Members = append(group.Members, net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
			if port != 0 {
				port++
			}
		}
	}
	if options.DataDir != "" {
		for i := range layout.Servers {
			layout.Servers[i].Name = "shard-" + letters(i)
		}
	}
	return layout
}

// letters counts a, b, ... z, aa, ab, ...
func letters(i int) string {
	if i < 26 {
		return string(rune('a' + i))
	}
	return letters(i/26-1) + letters(i%26)
}

// groups lists the controller, then the servers.
func (l *Layout) groups() []*Group {
	groups := []*Group{&l.Controller}
	for i := range l.Servers {
		groups = append(groups, &l.Servers[i])
	}
	return groups
}

// Port returns the port of the controller's first member.
func (l *Layout) Port() int {
	_, text, _ := net.SplitHostPort(l.Controller.Members[0])
	port, _ := strconv.Atoi(text) // a Layout's addresses are normalized
	return port
}

// directory names member i's folder within the cluster's.
func (g *Group) directory(i int) string {
	return fmt.Sprintf("%s-%d", g.Name, i+1)
}

// memberName is what the prompt calls member i: the shortest word that tells it from the others.
func (g *Group) memberName(i int) string {
	switch {
	case len(g.Members) > 1:
		return g.directory(i)
	case g.Name != "":
		return g.Name
	}
	_, port, _ := net.SplitHostPort(g.Members[i])
	return port
}
