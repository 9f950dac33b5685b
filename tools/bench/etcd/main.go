// Etcd is the server that "make bench" compares shardkv's groups with. It is a
// module of its own, so that nothing else has to download or compile it.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
