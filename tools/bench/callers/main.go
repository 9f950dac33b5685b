// Callers runs one round of the benchmark through the client that it was built
// with. It takes a controller's address, reads a load.Round as JSON, and prints
// a load.Result. It must use only what the release's client has too.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"shardkv/client"
	"shardkv/tools/bench/load"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: callers CONTROLLER < ROUND")
	}
	var round load.Round
	if err := json.NewDecoder(os.Stdin).Decode(&round); err != nil {
		return fmt.Errorf("reading the round: %w", err)
	}
	kv, err := client.Dial(context.Background(), args[0])
	if err != nil {
		return err
	}
	defer kv.Close()
	result, err := round.Run(kv)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}
