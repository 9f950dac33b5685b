// Package flawed builds the fault tests with a server that never freezes, for
// tests that need a seed to fail.
package flawed

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tools/wasm"
)

// FaultTests builds them for WebAssembly, from the module at root.
func FaultTests(t *testing.T, root string) wasm.Program {
	const file, freeze = "server/handoff_send.go", "s.frozen.Set(span, id)"
	source, err := os.ReadFile(filepath.Join(root, file))
	require.NoError(t, err)
	require.Contains(t, string(source), freeze)

	dir := t.TempDir()
	replacement, overlay := filepath.Join(dir, "flawed.go"), filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(replacement, []byte(strings.Replace(string(source), freeze, "_ = span", 1)), 0o644))
	text, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{file: replacement}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, text, 0o644))

	program, err := wasm.Build(root, filepath.Join(dir, "faults.wasm"), "test", "-c", "-vet=off", "-overlay", overlay, "./tests/faults")
	require.NoError(t, err)
	return program
}
