// Engine is package lab as a WebAssembly module. The page writes an action to its
// standard input and calls act, which prints the Step that follows, as a line of JSON.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"os"
	"sync"

	"shardkv/internal/course/lab"
)

//nolint:unused // Only act uses them, and only the page calls act.
var (
	actions = bufio.NewReader(os.Stdin)
	start   = sync.OnceValues(lab.Start)
)

//go:wasmexport act
func act() { //nolint:unused // The page calls it.
	log.SetFlags(0)
	cluster, err := start()
	if err != nil {
		log.Fatal("the cluster does not start: ", err)
	}
	action, err := actions.ReadString('\n')
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(cluster.Do(action))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func main() {}
