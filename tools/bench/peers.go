package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"

	"golang.org/x/mod/semver"
)

// A peer is an installed program that shardkv is compared with.
type peer struct {
	program string
	oldest  string // the first version that will do
	install string
}

const fromConda = "micromamba create -p DIR -c conda-forge redis-server, then give --peers DIR/bin"

var (
	redisServer          = peer{"redis-server", "7.0", fromConda}
	migratingRedisServer = peer{"redis-server", "8.4", fromConda}
	kvrocks              = peer{"kvrocks", "2.14", "micromamba create -p DIR -c conda-forge kvrocks, then give --peers DIR/bin"}
	nutcracker           = peer{"nutcracker", "0.4", "apt-get install nutcracker"}
)

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+`)

// versionOf returns "" if the program does not say.
func versionOf(path string) string {
	output, _ := exec.Command(path, "--version").CombinedOutput()
	return versionPattern.FindString(string(output))
}

// A missingError says what this machine lacks. Rows that need it are skipped.
type missingError struct{ error }

// locate is the need for this peer.
func (p peer) locate(b *bench) error {
	path, version, err := p.find(b.peers)
	if err != nil {
		return missingError{err}
	}
	b.fleet.programs[p.program] = path
	b.report.Versions[p.program] = version
	return nil
}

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
		version = versionOf(path)
		if semver.Compare("v"+version, "v"+p.oldest) < 0 {
			return "", "", fmt.Errorf("%s is version %q, and %s or later is needed; to install it: %s", path, version, p.oldest, p.install)
		}
		return path, version, nil
	}
	return "", "", fmt.Errorf("%s is not installed; to install it: %s", p.program, p.install)
}
