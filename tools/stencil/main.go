// Stencil is the program behind "make stencil". It writes a course's starting
// repository: the core of this module, with the assigned bodies taken out.
//
// Usage, from the module's root:
//
//	stencil [-hard] [-solved PARTS|all] DIR
//	stencil -check [-parts]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
)

func main() {
	hard := flag.Bool("hard", false, "add the part in which students write the handoff")
	solved := flag.String("solved", "0", "leave the bodies of this many parts in place, or of all")
	check := flag.Bool("check", false, "write no stencil, but grade each kind without and with its bodies")
	everyPart := flag.Bool("parts", false, "with -check, put the bodies back a part at a time")
	flag.Parse()

	var err error
	if *check {
		err = checkStencils(".", *everyPart, os.Stdout)
	} else {
		err = makeStencil(*hard, *solved, flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func makeStencil(hard bool, solved string, args []string) (err error) {
	if len(args) != 1 || args[0] == "" {
		return errors.New("name one directory for the stencil, as in: make stencil OUT=../shardkv-course")
	}
	out := args[0]
	s := stencil{root: ".", hard: hard}
	s.solved, err = parseSolved(solved, len(s.parts()))
	if err != nil {
		return err
	}
	if err := s.publish(out); err != nil {
		return err
	}
	fmt.Printf("The stencil is in %s. Start with its README.md.\n", out)
	return nil
}

// parseSolved returns how many of a stencil's parts keep their bodies.
func parseSolved(text string, parts int) (int, error) {
	if text == "all" {
		return parts, nil
	}
	solved, err := strconv.Atoi(text)
	if err != nil || solved < 0 || solved > parts {
		return 0, fmt.Errorf("this stencil has %d parts, so from 0 to %[1]d can be solved, or all", parts)
	}
	return solved, nil
}
