package hang

// This file reads the stacks that Go prints.

import (
	"path"
	"regexp"
	"strings"
)

const (
	module = "shardkv/"
	// studentsDir is where a stencil keeps the code that students write.
	studentsDir = "assignment"
)

type goroutine struct {
	id     string
	state  string // such as "running" or "chan receive (durable)"
	bubble string // of testing/synctest, or ""
	frames []frame
}

// A frame is one call. A goroutine's innermost comes first.
type frame struct {
	function, file, line string
}

var (
	headerLine = regexp.MustCompile(`^goroutine (\d+) [^\[]*\[([^,\]]*)(?:.*synctest bubble (\d+))?.*\]:$`)
	placeLine  = regexp.MustCompile(`^\t(.+\.(?:go|s)):(\d+)`)
)

func parse(dump string) (all []goroutine) {
	previous := ""
	for line := range strings.SplitSeq(dump, "\n") {
		if header := headerLine.FindStringSubmatch(line); header != nil {
			all = append(all, goroutine{id: header[1], state: header[2], bubble: header[3]})
		}
		place := placeLine.FindStringSubmatch(line)
		if arguments := strings.LastIndex(previous, "("); place != nil && len(all) > 0 && arguments > 0 && !strings.HasPrefix(previous, "created by ") {
			g := &all[len(all)-1]
			g.frames = append(g.frames, frame{function: previous[:arguments], file: place[1], line: place[2]})
		}
		previous = line
	}
	return all
}

func (g goroutine) isRunning() bool { return g.state == "running" || g.state == "runnable" }

func (g goroutine) waitsForLock() bool {
	return strings.HasPrefix(g.state, "sync.Mutex.") || strings.HasPrefix(g.state, "sync.RWMutex.")
}

// isAsleep reports whether only another goroutine of its bubble, or the bubble's clock, can wake g.
func (g goroutine) isAsleep() bool { return strings.HasSuffix(g.state, "(durable)") }

func (f frame) isOurs() bool      { return strings.HasPrefix(f.function, module) }
func (f frame) isTest() bool      { return f.isOurs() && strings.HasSuffix(f.file, "_test.go") }
func (f frame) isStudents() bool  { return f.isOurs() && path.Base(path.Dir(f.file)) == studentsDir }
func (f frame) shortName() string { return f.function[strings.LastIndex(f.function, ".")+1:] }

// holdsLock reports whether the function is one in which a server calls a student's code with its lock held.
func (f frame) holdsLock() bool {
	return f.function == module+"server.(*node).Locked" || f.function == module+"server.(*machine).Apply"
}

// place returns the file, relative to the module's root, and the line.
func (f frame) place() string {
	dir := studentsDir
	if !f.isStudents() {
		dir, _, _ = strings.Cut(strings.TrimPrefix(f.function, module), ".")
	}
	return path.Join(strings.TrimSuffix(dir, "_test"), path.Base(f.file)) + ":" + f.line
}
