package main

import (
	"errors"

	"shardkv/internal/console"
)

func importKeys(*console.Console, []string) error {
	return errors.New("this build has no import command")
}
