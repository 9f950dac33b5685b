package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"

	"golang.org/x/mod/semver"
)

// A peer is a program that shardkv is compared with.
type peer struct {
	program string
	oldest  string // the first version that will do
	install string
}

const fromConda = "micromamba create -p DIR -c conda-forge redis-server etcd, then give --peers DIR/bin"

var (
	redisServer          = peer{"redis-server", "7.0", fromConda}
	migratingRedisServer = peer{"redis-server", "8.4", fromConda}
	etcdServer           = peer{"etcd", "3.4", fromConda}
	nutcracker           = peer{"nutcracker", "0.4", "apt-get install nutcracker"}
)

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+`)

// find looks in dir, then on PATH, then where Debian puts daemons.
func (p peer) find(dir string) (path, version string, err error) {
	places := []string{p.program, filepath.Join("/usr/sbin", p.program)}
	if absolute, err := filepath.Abs(dir); dir != "" && err == nil {
		places = append([]string{filepath.Join(absolute, p.program)}, places...)
	}
	for _, place := range places {
		if path, err = exec.LookPath(place); err != nil {
			continue
		}
		output, _ := exec.Command(path, "--version").CombinedOutput() // a failure leaves no version
		if version = versionPattern.FindString(string(output)); semver.Compare("v"+version, "v"+p.oldest) < 0 {
			return "", "", fmt.Errorf("%s is version %q, and %s or later is needed; to install it: %s", path, version, p.oldest, p.install)
		}
		return path, version, nil
	}
	return "", "", fmt.Errorf("%s is not installed; to install it: %s", p.program, p.install)
}
