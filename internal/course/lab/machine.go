package lab

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"shardkv/server"
)

// A machine is the host of one server, which keeps its keys in memory.
type machine struct {
	host        string
	powerOff    context.CancelFunc // nil while it is off
	process     sync.Mutex         // held while a server runs, so that the next finds the address free
	starting    atomic.Bool
	keysAtCrash []string
}

func (m *machine) isOn() bool { return m.powerOff != nil }

// startServer does not wait, because the server needs messages that the learner may delay.
func (l *Lab) startServer(m *machine) {
	on, powerOff := context.WithCancel(l.ctx)
	m.powerOff = powerOff
	m.starting.Store(true)
	l.running.Go(func() {
		m.process.Lock()
		defer m.process.Unlock()
		s, err := server.Start(on, server.Options{
			Listen: address(m.host), Controller: address(controllerHost), Network: l.network.Host(m.host), Logger: l.journal.Logger(m.host),
		})
		m.starting.Store(false)
		if err == nil {
			<-on.Done()
			s.Close()
		} else if on.Err() == nil {
			l.journal.Note(m.host, "error", "cannot start: "+err.Error())
		}
	})
}

// switchServer crashes a server, or restarts it.
func (l *Lab) switchServer(host string, on bool) error {
	m := l.machines[host]
	switch {
	case m == nil:
		return errNoSuchServer
	case on && m.isOn():
		return fmt.Errorf("%s is running", host)
	case on:
		l.journal.Note(host, "fault", "restarts, with an empty memory")
		l.startServer(m)
		return nil
	case !m.isOn():
		return fmt.Errorf("%s has crashed already", host)
	}
	for _, s := range l.look().Servers {
		for _, row := range s.Rows {
			if s.Host == host {
				m.keysAtCrash = append(m.keysAtCrash, row.Key)
			}
		}
	}
	l.journal.Note(host, "fault", "crashes")
	m.powerOff()
	m.powerOff = nil
	return nil
}
