package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStudentSeesOnlyTheirOwnFrames(t *testing.T) {
	const (
		head    = "panic: no\n\n"
		running = "goroutine 7 [running]:\n"
		own     = "shardkv/assignment.Move(...)\n\t/s/assignment/controller.go:12 +0x45\n"
		glue    = "shardkv/shardcontroller.(*state).edit(0x1)\n\t/s/shardcontroller/glue.go:110 +0xeca\n"
		other   = "created by sync.(*WaitGroup).Go in goroutine 34\n\t/go/src/sync/waitgroup.go:238 +0x73\n"
		tail    = "exit status 2"
	)
	assert.Equal(t, head+own+tail, withoutInternals(head+running+own+glue+other+tail))
	assert.Equal(t, head+tail, withoutInternals(head+running+glue+other+tail))
	assert.Equal(t, head+running+other+tail, withoutInternals(head+running+other+tail))
}

func TestAStageTellsItsStoryWithoutATrace(t *testing.T) {
	const (
		trace = "        \tError Trace:\t/s/stages_test.go:61\n        \t            \t\t/s/world_test.go:77\n"
		story = "        \tError:      \ta write was lost. Now\n        \t            \tassignment/server.go:28 waits\n"
		name  = "        \tTest:       \tTestX\n"
	)
	assert.Equal(t, "=== RUN   TestStage4X\n"+story, withoutInternals("=== RUN   TestStage4X\n"+trace+story+name))
	assert.Contains(t, withoutInternals("=== RUN   TestJoin\n"+trace+story+name), trace)
}
