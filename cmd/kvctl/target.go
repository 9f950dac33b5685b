package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/workload"
	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
	"shardkv/internal/security/token"
)

const targetUsage = "(--server URL | --controller CONTROLLER | --ring FILE) --acked FILE"

// A target is the cluster and the acked file that load, verify and probe share.
type target struct {
	router  *workload.Router
	cluster commands.Cluster
	acked   string
}

// parse reads the command's flags, and the target's.
func (t *target) parse(out *console.Console, flags *cli.Flags, args []string) (err error) {
	server := flags.String("server", "", "go through the router at `URL`")
	flags.StringVar(&t.cluster.Controller, "controller", "", "go straight to the cluster of `CONTROLLER`")
	flags.StringVar(&t.cluster.Ring, "ring", "", "go straight to the cluster in a ring `FILE`")
	flags.StringVar(&t.acked, "acked", "", "the `FILE` of acknowledged writes")
	var tokenFile string
	flags.File(&tokenFile, "token-file", "show the router the token in `FILE`")
	security := flags.Security()
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	ways := slices.DeleteFunc([]string{*server, t.cluster.Controller, t.cluster.Ring}, func(way string) bool { return way == "" })
	switch {
	case len(ways) != 1:
		return flags.Misuse("give one of --server, --controller and --ring")
	case t.acked == "":
		return flags.Misuse("--acked is missing")
	case tokenFile != "" && *server == "":
		return flags.Misuse("--token-file is for a router, so it goes with --server")
	case *server != "":
		t.router, err = workload.NewRouter(*server)
	case t.cluster.Controller != "":
		_, err = rpc.ParseAddresses(t.cluster.Controller)
	}
	if err != nil {
		return cli.UsageError(err.Error())
	}
	if err := flags.AtMost(0); err != nil {
		return err
	}
	if t.router != nil {
		return t.secureRouter(tokenFile, security.CertsDir)
	}
	t.cluster.Network, err = security.ClientNetwork()
	return err
}

// secureRouter needs only the CA of certsDir, since a router asks for no certificate.
func (t *target) secureRouter(tokenFile, certsDir string) (err error) {
	if tokenFile != "" {
		t.router.Token, err = token.Load(tokenFile)
	}
	if err == nil && certsDir != "" {
		err = t.router.Trust(mtls.CA.Certificate(certsDir))
	}
	return err
}

// use runs work on the cluster, with a context that Ctrl-C or SIGTERM ends.
func (t *target) use(work func(context.Context, workload.Store) error) error {
	ctx, stop := cli.ClientSignals()
	defer stop()
	ctx, stopInterrupts := signal.NotifyContext(ctx, os.Interrupt)
	defer stopInterrupts()
	err := t.connect(ctx, work)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

func (t *target) connect(ctx context.Context, work func(context.Context, workload.Store) error) error {
	if t.router != nil {
		defer t.router.Close()
		return work(ctx, t.router)
	}
	cluster, err := t.cluster.Dial(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return work(ctx, cluster)
}

// record is use for work that adds to the acked file.
func (t *target) record(work func(context.Context, workload.Store, *workload.Recorder) error) error {
	return t.use(func(ctx context.Context, store workload.Store) error {
		acked, err := workload.OpenRecorder(t.acked)
		if err != nil {
			return err
		}
		return cmp.Or(work(ctx, store, acked), acked.Close())
	})
}
