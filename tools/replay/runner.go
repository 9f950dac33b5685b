package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"shardkv/tools/wasm"
)

// runLimit is in real time. WebAssembly has no preemption, so nothing inside a
// run can end a loop that never waits.
const runLimit = 2 * time.Minute

// A runner runs seeds of one build. It lasts as long as the process.
type runner struct {
	runtime wazero.Runtime
	program wazero.CompiledModule
}

// newRunner turns the program into machine code. That takes seconds, so the newest
// build's is kept in the directory caches.
func newRunner(ctx context.Context, program wasm.Program, caches string) (*runner, error) {
	if _, err := os.Stat(filepath.Join(caches, program.ID())); err != nil {
		_ = os.RemoveAll(caches)
	}
	cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(caches, program.ID()))
	if err != nil {
		return nil, err
	}
	r := &runner{runtime: wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache))}
	r.program, err = r.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), program)
	if err != nil {
		return nil, err
	}
	return r, provideSystemCalls(ctx, r.runtime, r.program)
}

// run runs one seed. It writes what that prints to out, unless out is nil.
func (r *runner) run(seed int, out io.Writer) (passed bool, err error) {
	printed := &closableWriter{out: out}
	defer printed.close()
	h := &host{args: wasm.SeedArgs(seed), out: printed, now: uint64(time.Second), random: uint32(seed)}
	type result struct {
		status uint32
		err    error
	}
	ended := make(chan result, 1)
	go func() {
		status, err := h.run(context.Background(), r.runtime, r.program)
		ended <- result{status, err}
	}()
	select {
	case end := <-ended:
		return end.status == 0 && end.err == nil, end.err
	case <-time.After(runLimit):
		return false, fmt.Errorf("seed %d has run for %v, so some loop never waits. A native run names its line:\n"+
			"\tgo test ./tests/faults -run TestRandomFaults -seed %[1]d -search 0", seed, runLimit)
	}
}

// A closableWriter keeps a run that was given up from writing any more.
type closableWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *closableWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.out == nil {
		return len(p), nil
	}
	return w.out.Write(p)
}

func (w *closableWriter) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out = nil
}
