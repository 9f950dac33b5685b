package main

import (
	"errors"

	"shardkv/internal/console"
)

func exportKeys(*console.Console, []string) error {
	return errors.New("this build has no export command")
}
