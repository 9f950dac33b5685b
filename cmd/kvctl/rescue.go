package main

import (
	"fmt"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/rescue"
	"shardkv/internal/rpc"
)

const aboutRescue = `
Copy the keys of servers whose controller has forgotten them into a new cluster.
Stop the writers first, and name every old server, a group as its members'
addresses with commas between. The old servers are only read. Keys that the new
cluster has already are overwritten.`

func rescueKeys(out *console.Console, args []string) error {
	flags := cli.NewFlags("kvctl rescue", "--controller CONTROLLER SERVER...")
	flags.About = aboutRescue
	controller := flags.String("controller", "", "the new cluster's `CONTROLLER`")
	security := flags.Security()
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	if *controller == "" || flags.NArg() == 0 {
		return flags.Misuse("give the new controller and the old servers")
	}
	var stranded [][]string
	for _, server := range flags.Args() {
		members, err := rpc.ParseAddresses(server)
		if err != nil {
			return cli.UsageError(err.Error())
		}
		stranded = append(stranded, members)
	}
	network, err := security.ClientNetwork()
	if err != nil {
		return err
	}

	ctx, stop := cli.ClientSignals()
	defer stop()
	cluster, err := client.Dial(ctx, *controller, client.WithNetwork(network))
	if err != nil {
		return err
	}
	defer cluster.Close()
	copied, err := rescue.Copy(ctx, network, stranded, cluster)
	if err != nil {
		return fmt.Errorf("stopped after %d keys: %w", copied, err)
	}
	out.Line(fmt.Sprintf("keys copied: %d", copied))
	return nil
}
