//go:build !unix

package up

import "os"

// lock leaves it to the members, each of which locks its own folder.
func lock(*os.File) error { return nil }
