package simnet

import (
	"strings"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
)

// This file lets a person see a run: its packets, and the state of its programs.

// A Watcher hears of each packet as it is sent, and again if it arrives. It must
// not wait for anything.
type Watcher interface {
	Sent(Packet)
	Arrived(Packet)
}

// Watch must be called before the network is used.
func (n *Network) Watch(w Watcher) { n.watcher = w }

var _ ext.Observer = Host{}

// ObserveServer is called by a server that listens at address.
func (h Host) ObserveServer(address string, view ext.View) {
	h.network.observe(address, func(l *listener) { l.view = view })
}

// ObserveController is called by a controller that listens at address.
func (h Host) ObserveController(address string, config func() *protocol.Config) {
	h.network.observe(address, func(l *listener) { l.config = config })
}

func (n *Network) observe(address string, set func(*listener)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.listeners[address]; l != nil {
		set(l)
	}
}

// Servers returns a view into each server that is up, by its address.
func (n *Network) Servers() map[string]ext.View {
	n.mu.Lock()
	defer n.mu.Unlock()
	views := map[string]ext.View{}
	for address, l := range n.listeners {
		if l.view != nil {
			views[address] = l.view
		}
	}
	return views
}

// Config returns the newest config of the controllers whose hosts have a prefix.
// It is empty if none is up.
func (n *Network) Config(hostPrefix string) *protocol.Config {
	var members []func() *protocol.Config
	n.mu.Lock()
	for address, l := range n.listeners {
		if l.config != nil && strings.HasPrefix(address, hostPrefix) {
			members = append(members, l.config)
		}
	}
	n.mu.Unlock()
	newest := &protocol.Config{}
	for _, configOf := range members {
		if config := configOf(); config.Version.Number > newest.Version.Number {
			newest = config
		}
	}
	return newest
}
