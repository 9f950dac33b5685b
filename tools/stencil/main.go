// Stencil is the program behind "make stencil". It writes a course's starting
// repository: the core of this module, with the assigned bodies taken out.
//
// Usage, from the module's root:
//
//	stencil [-hard] [-solved PARTS] DIR
//	stencil -check [-parts]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	hard := flag.Bool("hard", false, "add the part in which students write the handoff")
	solved := flag.Int("solved", 0, "leave the bodies of this many parts in place")
	check := flag.Bool("check", false, "write no stencil, but grade each kind without and with its bodies")
	everyPart := flag.Bool("parts", false, "with -check, put the bodies back a part at a time")
	flag.Parse()

	var err error
	switch out := flag.Arg(0); {
	case *check:
		err = checkStencils(".", *everyPart, os.Stdout)
	case flag.NArg() != 1 || out == "":
		err = errors.New("name one directory for the stencil, as in: make stencil OUT=../shardkv-course")
	default:
		if err = (stencil{root: ".", hard: *hard, solved: *solved}).publish(out); err == nil {
			fmt.Printf("The stencil is in %s. Start with its README.md.\n", out)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
