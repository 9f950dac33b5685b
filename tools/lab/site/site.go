// Package site builds the lab's static site.
package site

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"shardkv/internal/course/lab"
	"shardkv/tools/wasm"
)

// A manifest tells the page what this build has. It is the file lab.json.
type manifest struct {
	Engine  string   `json:"engine"` // a build's ID, which names its file
	Seeds   string   `json:"seeds"`
	Puzzles []puzzle `json:"puzzles"`
}

// Build builds the lab from the module at root. It replaces the directory out.
func Build(root, out string) error {
	overlay, err := writeOverlay(root)
	if err != nil {
		return err
	}
	engine, err := wasm.Build(root, filepath.Join(root, wasm.Scratch, "engine.wasm"), "build", "-buildmode=c-shared", "-overlay", overlay, "./tools/lab/engine")
	if err != nil {
		return err
	}
	seeds, err := wasm.BuildFaultTests(root)
	if err != nil {
		return err
	}

	page, err := fs.Sub(lab.Page, "page")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(out); err != nil {
		return err
	}
	if err := os.CopyFS(out, page); err != nil {
		return err
	}
	for _, program := range []wasm.Program{engine, seeds} {
		if err := writeCompressed(filepath.Join(out, program.ID()+".bin"), program); err != nil {
			return err
		}
	}
	text, err := json.MarshalIndent(manifest{Engine: engine.ID(), Seeds: seeds.ID(), Puzzles: append([]puzzle{}, puzzles...)}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, "lab.json"), text, 0o644)
}

// writeCompressed saves three quarters of the download. The page unpacks the file,
// since a web host may compress nothing. Its name does not end in .gz, which some hosts would unpack.
func writeCompressed(path string, data []byte) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(data); err != nil {
		return fmt.Errorf("compressing %s: %w", path, err)
	}
	if err := packer.Close(); err != nil {
		return fmt.Errorf("compressing %s: %w", path, err)
	}
	return os.WriteFile(path, packed.Bytes(), 0o644)
}
