// Api is a user's program, written for the release. It uses every exported name
// of the five public packages, and prints what it sees. Never edit it to suit a
// change to those packages: a user's program would break in the same way.
//
// With no argument it starts its own servers. Given a controller, it uses only
// the clients, on an empty cluster of the servers shard-a and shard-b.
//
//	api [-certs DIR] [CONTROLLER]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"time"

	"shardkv/client"
	"shardkv/common"
)

func main() {
	certs := flag.String("certs", "", "a directory that kvctl certs made")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if flag.NArg() == 1 {
		useCluster(ctx, flag.Arg(0))
		return
	}
	useCommon()
	useNet(ctx)
	useServers(ctx)
	useHashPlacement(ctx, *certs)
	useRingFile(ctx)
}

// kinds are the errors that a caller tests for, under both of their names.
var kinds = []struct {
	name               string
	inClient, inCommon error
}{
	{"ErrNotFound", client.ErrNotFound, common.ErrNotFound},
	{"ErrNoOwner", client.ErrNoOwner, common.ErrNoOwner},
	{"ErrWrongServer", client.ErrWrongServer, common.ErrWrongServer},
	{"ErrUnavailable", client.ErrUnavailable, common.ErrUnavailable},
	{"ErrUnknownOutcome", client.ErrUnknownOutcome, common.ErrUnknownOutcome},
	{"ErrConditionFailed", client.ErrConditionFailed, common.ErrConditionFailed},
	{"ErrNotInteger", client.ErrNotInteger, common.ErrNotInteger},
	{"ErrOverflow", client.ErrOverflow, common.ErrOverflow},
	{"ErrInvalid", client.ErrInvalid, common.ErrInvalid},
}

// address matches what differs from one run to the next.
var address = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// show prints the results of one call. An error is printed with its kinds.
func show(results ...any) {
	for i, result := range results {
		err, failed := result.(error)
		if !failed {
			continue
		}
		text := fmt.Sprintf("error(%v)", err)
		for _, kind := range kinds {
			if errors.Is(err, kind.inClient) {
				text += " is " + kind.name
			}
		}
		results[i] = text
	}
	fmt.Print(address.ReplaceAllString(fmt.Sprintln(results...), "ADDRESS"))
}

func heading(text string) { fmt.Println("#", text) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// await returns once condition holds.
func await(ctx context.Context, condition func() bool) {
	for !condition() {
		check(ctx.Err())
		<-time.After(5 * time.Millisecond)
	}
}
