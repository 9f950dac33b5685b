package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
)

// describeMachine leaves out what it cannot learn.
func describeMachine() string {
	facts := []string{fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())}
	if model := findInFile("/proc/cpuinfo", `model name\s*: (.+)`); model != "" {
		facts = append(facts, model)
	}
	if kibibytes, err := strconv.Atoi(findInFile("/proc/meminfo", `MemTotal:\s*(\d+)`)); err == nil {
		facts = append(facts, fmt.Sprintf("%.0f GiB", float64(kibibytes)/(1<<20)))
	}
	if kernel := findInFile("/proc/sys/kernel/osrelease", `(.+)`); kernel != "" {
		facts = append(facts, "kernel "+kernel)
	}
	if load := findInFile("/proc/loadavg", `(\S+)`); load != "" {
		facts = append(facts, "load average "+load+" at the start")
	}
	return strings.Join(facts, ", ")
}

func findInFile(path, pattern string) string {
	text, _ := os.ReadFile(path) // no file, no match
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func driverVersions() map[string]string {
	versions := map[string]string{"Go": strings.TrimPrefix(runtime.Version(), "go")}
	if commit, err := exec.Command("git", "describe", "--tags", "--always", "--dirty").Output(); err == nil {
		versions["shardkv"] = strings.TrimSpace(string(commit))
	}
	clients := map[string]string{"github.com/redis/rueidis": "rueidis", "go.etcd.io/etcd/client/v3": "clientv3"}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if name := clients[module.Path]; name != "" {
				versions[name] = strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return versions
}
