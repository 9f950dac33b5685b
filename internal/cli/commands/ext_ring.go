package commands

import (
	"context"
	"errors"
	"fmt"

	"shardkv/client"
)

// usesRingFile reports whether status is that of a cluster with no controller.
func usesRingFile(status client.Status) bool {
	return status.Controller.Name == ""
}

// ringHeading prints the ring's version in hexadecimal, as errors do.
func ringHeading(status client.Status) string {
	return fmt.Sprintf("Ring %x\n", status.Version)
}

// refuseMembershipChange stands in for join and leave at a server that was
// started from a ring file.
func refuseMembershipChange(context.Context, []string) error {
	return errors.New("a ring file fixes the membership; for a ring that can change, use a controller with --placement hash")
}

func emptyRingError(key string) error {
	return fmt.Errorf("no server owns %.80q, since the ring is empty; start a server", key)
}
