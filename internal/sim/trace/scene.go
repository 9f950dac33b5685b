package trace

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// A Scene is a cluster at one instant, as the lab draws it.
type Scene struct {
	Config  uint64    `json:"config"` // the controller's; 0 while it is down
	Hashed  bool      `json:"hashed"`
	Owners  []Stretch `json:"owners"`
	Holders []Stretch `json:"holders"`
	Servers []Server  `json:"servers"` // those that are up
}

// A Stretch is a part of a line from 0 to 1 that stands for the keyspace.
type Stretch struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Name  string  `json:"name"` // of a server or a phase
	Range string  `json:"range"`
}

// A Server is what one server believes and stores.
type Server struct {
	Host   string    `json:"host"`
	Config uint64    `json:"config"`
	Phases []Stretch `json:"phases"`
	Rows   []Row     `json:"rows"`
}

// A Row is a key in a server's store.
type Row struct {
	Key   string   `json:"key"`
	Value string   `json:"value"`
	Phase string   `json:"phase"`
	Marks []string `json:"marks"` // such as a lock
}

// The phases of a span at a server.
const (
	Serving  = "serving"
	copying  = "copying"
	Frozen   = "frozen"
	staged   = "staged"
	orphaned = "orphaned"
)

// Look returns the scene on a network, with the given keys in it.
func Look(network *simnet.Network, controller string, keys []string) Scene {
	var scene Scene
	config := network.Config(controller)
	placement := config.Placement
	scene.Config, scene.Hashed = config.Version.Number, placement == keyspace.ByHash
	for _, s := range config.Shards {
		scene.Owners = append(scene.Owners, stretch(placement, s.Span, hostOf(config.Groups[s.Group].Name)))
	}
	for _, s := range config.Holdings {
		scene.Holders = append(scene.Holders, stretch(placement, s.Span, hostOf(config.Groups[s.Group].Name)))
	}
	views := network.Servers()
	for _, address := range slices.Sorted(maps.Keys(views)) {
		views[address](func(state ext.State) { scene.Servers = append(scene.Servers, lookInside(address, state, keys)) })
	}
	return scene
}

func lookInside(address string, state ext.State, keys []string) Server {
	config := state.Config()
	var phases keyspace.Map[string]
	markMoves := func(incoming bool, phase string) {
		for _, move := range config.Moves {
			if slices.Contains(move.To.Members, address) == incoming {
				for _, span := range move.Spans {
					phases.Set(span, phase)
				}
			}
		}
	}
	// Each of these overrides those before it.
	markMoves(true, staged)
	for _, span := range state.HeldSpans() {
		phases.Set(span, Serving)
	}
	markMoves(false, copying)
	for span := range state.Frozen(keyspace.Span{}) {
		phases.Set(span, Frozen)
	}

	s := Server{Host: hostOf(address), Config: config.Version.Number}
	for span, phase := range phases.All() {
		s.Phases = append(s.Phases, stretch(config.Placement, span, phase))
	}
	for _, key := range keys {
		placed := config.Placement.Place(key)
		var marks []string
		if stats := state.Store().Stats(); extension != nil && stats.Rows > stats.Keys {
			marks = extension.marks(state, placed)
		}
		if row, found, _ := state.Store().Get(protocol.RowID{Key: placed}); found || len(marks) > 0 {
			phase, _ := phases.At(placed)
			s.Rows = append(s.Rows, Row{Key: key, Value: cell{found, row.Value}.String(), Phase: cmp.Or(phase, orphaned), Marks: marks})
		}
	}
	return s
}

func stretch(placement keyspace.Placement, span keyspace.Span, name string) Stretch {
	s := Stretch{From: position(placement, span.Start), To: 1, Name: name}
	if span.End != "" {
		s.To = position(placement, span.End)
	}
	if placement == keyspace.ByRange {
		s.Range = span.String()
	}
	return s
}

// position places a bound on the line. With ranges the line has 27 columns: one for
// everything before A, and one for each letter.
func position(placement keyspace.Placement, bound string) float64 {
	if placement == keyspace.ByHash {
		hash, _ := strconv.ParseUint((bound + "0000")[:4], 16, 16)
		return float64(hash) / (1 << 16)
	}
	const columns = 27
	at, width := 0.0, 1.0
	for _, c := range []byte(bound[:min(len(bound), 2)]) {
		width /= columns
		if c < 'A' {
			at += width * float64(c) / 'A'
		} else {
			at += width * min(float64(c-'A'+1), columns-0.1)
		}
	}
	return math.Round(at*1e4) / 1e4
}

// InFlight returns the messages that have been sent, and may yet arrive.
func (j *Journal) InFlight() (messages []Message) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, packet := range j.inFlight {
		if !packet.Broken() {
			messages = append(messages, Describe(packet))
		}
	}
	return messages
}
