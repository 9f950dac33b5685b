package heap

import (
	"io/fs"
	"math"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

const noLimit = math.MaxUint64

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
