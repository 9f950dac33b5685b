package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	loopback = "127.0.0.1"
	// The system picks no port in this range by itself, so a killed member's stays free.
	firstPort, portCount = 14000, 6000
)

// The fleet is every process and file that the run must not leave behind.
type fleet struct {
	root     string            // of the repository
	programs map[string]string // paths, by name
	lastPort int               // as an offset from firstPort

	mu        sync.Mutex
	scratch   string
	processes []*process
}

// A process is one run of a program, in a directory and a process group of its own.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	killed atomic.Bool
}

func newFleet() *fleet {
	return &fleet{programs: map[string]string{}, lastPort: rand.IntN(portCount)}
}

// prepare builds shardkv's programs, and returns the build directory. The data
// goes there too, because the temporary directory may be memory, where a sync is free.
func (f *fleet) prepare() (build string, err error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "shardkv").Output()
	if err != nil {
		return "", fmt.Errorf("cannot find shardkv's source; run make bench there: %w", err)
	}
	f.root = strings.TrimSpace(string(root))
	for _, name := range shardkvPrograms {
		if err := f.compile(today.program(name), ".", "./cmd/"+name); err != nil {
			return "", err
		}
	}
	build = filepath.Join(f.root, "build")
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scratch, err = os.MkdirTemp(build, ".bench-data-")
	return build, err
}

// compile builds a package of the module in dir, which is relative to the root,
// and makes it known as a program.
func (f *fleet) compile(program, dir, pkg string, env ...string) error {
	path := filepath.Join(f.root, "build", ".bench-programs", program)
	build := exec.Command("go", "build", "-C", filepath.Join(f.root, dir), "-o", path, pkg)
	build.Env = slices.Concat(build.Environ(), []string{"CGO_ENABLED=0"}, env)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("cannot build %s: %w", program, err)
	}
	f.programs[program] = path
	return nil
}

// start runs a command line in dir, or in a new directory. Its output goes to the file "log" there.
func (f *fleet) start(dir string, command []string) (_ *process, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if dir == "" {
		if dir, err = os.MkdirTemp(f.scratch, ""); err != nil {
			return nil, err
		}
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = dir, log, log, ownGroup()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // The exit status is kept in ProcessState.
	}()
	f.processes = append(f.processes, p)
	return p, nil
}

// note prints a line of progress, unless the fleet is closed.
func (f *fleet) note(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

// close keeps the lock, so that nothing starts between now and the exit.
func (f *fleet) close() error {
	f.mu.Lock()
	for _, p := range f.processes {
		p.kill()
	}
	return os.RemoveAll(f.scratch)
}

// freeAddress returns one that is busy only if all are, and then its program will say so.
func (f *fleet) freeAddress() (address string) {
	for range portCount {
		f.lastPort = (f.lastPort + 1) % portCount
		address = net.JoinHostPort(loopback, strconv.Itoa(firstPort+f.lastPort))
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			break
		}
	}
	return address
}

func (f *fleet) freeAddresses(n int) (addresses []string) {
	for range n {
		addresses = append(addresses, f.freeAddress())
	}
	return addresses
}

func port(address string) string { return strings.TrimPrefix(address, loopback+":") }

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill ends the whole group, since Redis forks.
func (p *process) kill() {
	if !p.killed.Swap(true) && p.running() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // It may have just exited.
	}
	<-p.exited
}
