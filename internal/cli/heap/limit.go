package heap

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

const (
	noLimit = math.MaxUint64
	// Go and Linux both show a number above this where there is no limit.
	unrealLimit = 1 << 60
)

// memoryLimit returns the most memory that the process can use: the lowest of
// GOMEMLIMIT and of the limits that Linux shows in the file system at root.
func memoryLimit(root fs.FS, usedBytes uint64) uint64 {
	limit := uint64(debug.SetMemoryLimit(-1)) // A negative number only asks.
	for line := range strings.Lines(readText(root, "proc/meminfo")) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "MemAvailable:" {
			if kib, err := strconv.ParseUint(words[1], 10, 64); err == nil {
				limit = min(limit, usedBytes+kib*1024)
			}
		}
	}
	return min(limit, containerLimit(root))
}

// DefaultLimit returns the memory that a server should stay near if it is given no
// limit, or 0 if nothing caps the process.
func DefaultLimit() int64 { return defaultLimit(os.DirFS("/"), debug.SetMemoryLimit(-1)) }

func defaultLimit(root fs.FS, goLimit int64) int64 {
	limit := uint64(goLimit)
	// The process dies if it touches one of these caps, so it keeps its distance.
	for _, hard := range []uint64{
		containerLimit(root),
		processLimit(root, "Max address space", "VmSize:"),
		processLimit(root, "Max data size", "VmData:"),
	} {
		if hard < unrealLimit {
			limit = min(limit, max(1, hard/4*3))
		}
	}
	if limit >= unrealLimit {
		return 0
	}
	return int64(limit)
}

// processLimit returns what is left under one of ulimit's caps. The runtime has
// used much of it already, and takes more in large steps.
func processLimit(root fs.FS, name, usage string) uint64 {
	const step = 64 << 20
	limit, isSet := numberAfter(readText(root, "proc/self/limits"), name)
	if !isSet {
		return noLimit
	}
	usedKiB, _ := numberAfter(readText(root, "proc/self/status"), usage)
	left := limit - min(limit, usedKiB*1024)
	return left - min(left/2, step)
}

func numberAfter(text, label string) (number uint64, found bool) {
	_, rest, _ := strings.Cut(text, label)
	_, err := fmt.Sscan(rest, &number)
	return number, err == nil
}

func containerLimit(root fs.FS) uint64 {
	limit := uint64(noLimit)
	// Containers and systemd set their limits on a control group. Each line here
	// is ID:CONTROLLER:GROUP, where version 2 of control groups names no controller.
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		switch controller {
		case "":
			limit = min(limit, groupLimit(root, "sys/fs/cgroup", group, "memory.max"))
		case "memory":
			limit = min(limit, groupLimit(root, "sys/fs/cgroup/memory", group, "memory.limit_in_bytes"))
		}
	}
	return limit
}

// groupLimit returns the lowest limit of a control group and of those above it.
func groupLimit(root fs.FS, mount, group, file string) uint64 {
	text := readText(root, path.Join(mount, group, file))
	limit, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil {
		limit = noLimit
	}
	if parent := path.Dir(group); parent != group {
		return min(limit, groupLimit(root, mount, parent, file))
	}
	return limit
}

// readText takes a file that cannot be read for an empty one, which sets no limit.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}
