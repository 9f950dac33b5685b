package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"
)

// A Go program under WebAssembly has one thread and no preemption. All that can
// differ between two runs comes through its system calls: the time, and the random
// bytes that order its maps and its selects. This file answers those calls from a
// seed alone. The lab's page/host.js must give exactly the same answers.

// The error numbers of WASI, the system interface of WebAssembly.
const (
	succeeded    = 0
	badFile      = 8
	notSupported = 52
)

// A host is the outside world of one run.
type host struct {
	args   []string
	out    io.Writer // for standard output and standard error
	now    uint64    // in nanoseconds
	random uint32
}

type hostKey struct{}

// run runs a program to its end, and returns its exit status.
func (h *host) run(ctx context.Context, runtime wazero.Runtime, program wazero.CompiledModule) (uint32, error) {
	module, err := runtime.InstantiateModule(context.WithValue(ctx, hostKey{}, h), program, wazero.NewModuleConfig().WithName(""))
	if exit, exited := errors.AsType[*sys.ExitError](err); exited {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 0, err
	}
	return 0, module.Close(ctx)
}

// provideSystemCalls sends every system call that program imports to the host of its run.
func provideSystemCalls(ctx context.Context, runtime wazero.Runtime, program wazero.CompiledModule) error {
	calls := runtime.NewHostModuleBuilder("wasi_snapshot_preview1")
	for _, imported := range program.ImportedFunctions() {
		_, name, _ := imported.Import()
		answer := func(ctx context.Context, module api.Module, stack []uint64) {
			memory, _ := module.Memory().Read(0, module.Memory().Size())
			var args [4]uint32
			for i := range min(len(args), len(stack)) {
				args[i] = uint32(stack[i])
			}
			stack[0] = ctx.Value(hostKey{}).(*host).call(name, memory, args)
		}
		calls.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(answer), imported.ParamTypes(), imported.ResultTypes()).Export(name)
	}
	if _, err := calls.Instantiate(ctx); err != nil {
		return fmt.Errorf("providing the system calls: %w", err)
	}
	return nil
}

// call answers one system call. Most of its arguments are addresses in memory.
func (h *host) call(name string, memory []byte, args [4]uint32) (errno uint64) {
	le := binary.LittleEndian
	switch name {
	case "clock_time_get":
		h.now++ // A loop that waits for the clock must see it move.
		le.PutUint64(memory[args[2]:], h.now)
	case "poll_oneoff":
		// The program has nothing to do until its next timer, so that time has come.
		subscription, event := memory[args[0]:], memory[args[1]:args[1]+32]
		h.now += le.Uint64(subscription[24:])
		clear(event)
		copy(event, subscription[:8])
		le.PutUint32(memory[args[3]:], 1)
	case "random_get":
		for i := range args[1] {
			h.random = h.random*1664525 + 1013904223
			memory[args[0]+i] = byte(h.random >> 24)
		}
	case "fd_write":
		if args[0] > 2 {
			return badFile // Only the lab reads a replay's steps.
		}
		written := uint32(0)
		for i := range args[2] {
			start, length := le.Uint32(memory[args[1]+8*i:]), le.Uint32(memory[args[1]+8*i+4:])
			_, _ = h.out.Write(memory[start : start+length])
			written += length
		}
		le.PutUint32(memory[args[3]:], written)
	case "args_sizes_get":
		size := 0
		for _, arg := range h.args {
			size += len(arg) + 1
		}
		le.PutUint32(memory[args[0]:], uint32(len(h.args)))
		le.PutUint32(memory[args[1]:], uint32(size))
	case "args_get":
		next := args[1]
		for i, arg := range h.args {
			le.PutUint32(memory[args[0]+4*uint32(i):], next)
			next += uint32(copy(memory[next:], arg+"\x00"))
		}
	case "environ_sizes_get":
		le.PutUint32(memory[args[0]:], 0)
		le.PutUint32(memory[args[1]:], 0)
	case "proc_exit":
		panic(sys.NewExitError(args[0])) // This is how wazero ends a run.
	case "sched_yield":
	case "fd_prestat_get":
		return badFile // There are no directories.
	default:
		return notSupported
	}
	return succeeded
}
