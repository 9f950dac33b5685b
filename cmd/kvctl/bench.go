package main

import (
	"errors"

	"shardkv/internal/console"
)

func bench(*console.Console, []string) error {
	return errors.New("this build has no bench command")
}
