// Core is the program behind "make core". It writes the core of this module,
// without any extension, as a module of its own.
//
// Usage, from the module's root:
//
//	core DIR
package main

import (
	"errors"
	"fmt"
	"os"

	"shardkv/tools/core/tree"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("name one directory for the core, as in: make core OUT=../shardkv-core")
	}
	out := args[0]
	files, err := tree.Core(".")
	if err != nil {
		return err
	}
	if err := files.Write(out); err != nil {
		return err
	}
	fmt.Printf("The core is in %s. Start with its README.md.\n", out)
	return nil
}
