// Stencil is the program behind "make stencil". It writes a course's starting
// repository: the core of this module, with its protocol left for students to write.
//
// Usage, from the module's root:
//
//	stencil [-hard] [-solved STAGES|all] DIR
//	stencil -check [-parts]
//	stencil -check -mistakes [WORD...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
)

func main() {
	hard := flag.Bool("hard", false, "add the hash ring, and grade the random faults")
	solved := flag.String("solved", "0", "fill in the answers of this many stages, or of all")
	check := flag.Bool("check", false, "write no stencil, but grade some without and with their answers")
	everyPart := flag.Bool("parts", false, "with -check, fill in the answers a stage at a time")
	everyMistake := flag.Bool("mistakes", false, "with -check, show that each of a list of mistakes loses points")
	flag.Parse()

	var err error
	switch {
	case *check && *everyMistake:
		err = checkMistakes(".", flag.Args(), os.Stdout)
	case *check:
		err = checkStencils(".", *everyPart, os.Stdout)
	default:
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
	s.solved, err = parseSolved(solved, s.stageCount())
	if err != nil {
		return err
	}
	if err := s.publish(out); err != nil {
		return err
	}
	fmt.Printf("The stencil is in %s. Start with its README.md.\n", out)
	return nil
}

// parseSolved returns how many of a stencil's stages have their answers.
func parseSolved(text string, stages int) (int, error) {
	if text == "all" {
		return stages, nil
	}
	solved, err := strconv.Atoi(text)
	if err != nil || solved < 0 || solved > stages {
		return 0, fmt.Errorf("this stencil has %d stages, so from 0 to %[1]d can be solved, or all", stages)
	}
	return solved, nil
}
