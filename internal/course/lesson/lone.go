package lesson

import (
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/ctl/local"
	"shardkv/server"
)

// A lone server has no controller, and takes any key.
type lone struct {
	*local.Member
	stage *stage
}

func (s *stage) startLone(name string) lone {
	l := lone{&local.Member{Name: name, Options: server.Options{Listen: "0"}}, s}
	s.atEnd(l.Close)
	if s.ok(nil) {
		s.ok(l.Start(s.ctx))
	}
	return l
}

// as returns the prompt of someone who talks to this server.
func (l lone) as(who string) *prompt {
	return l.stage.newPrompt(who+"@"+l.Name, func(client *commands.Client, _ *console.Console) (repl.Commands, error) {
		return client.SimpleCommands(), client.DialServer(l.stage.ctx, nil, l.Addr())
	})
}
