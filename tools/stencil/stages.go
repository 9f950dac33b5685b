package main

import (
	"slices"

	"shardkv/tests/course"
)

// This file says what is graded. files/HANDOUT.md.tmpl has a section for each stage,
// and files/assignment has the answer as it stands after each.

const (
	coursePackage = "tests/course"
	faultsPackage = "tests/faults"
	ringTests     = faultsPackage + "/ext_stage7_test.go"
)

// The tests of a stage pass once it and the stages before it are solved, and not sooner.
// Most of the points are for keeping data.
var stages = course.Rubric{
	{Title: "Stage 1: Query, Join, Leave and Move", Tests: worth(2, coursePackage,
		"test_join", "test_leave_before_move", "test_leave_after_move", "test_handout_example_moves",
		"test_complex_moves", "test_concurrent_joins_and_leaves", "test_concurrent_moves")},
	{Title: "Stage 2: Routing and MultiGet", Tests: slices.Concat(
		worth(2, coursePackage, "test_get_server"),
		worth(2, faultsPackage, "TestStage2ManyKeys", "TestStage2OwnerIsNotYetHolder", "TestStage2OldRoutes"))},
	{Title: "Stage 3: Polling and copying", Tests: slices.Concat(
		worth(2, coursePackage, "test_join_leave", "test_process_config", "test_multiget", "test_multiput"),
		worth(2, faultsPackage, "TestStage3SlowMove", "TestStage3MovesAtOnce", "TestStage3FailedMove"))},
	{Title: "Stage 4: Writes during the copy", Tests: worth(6, faultsPackage,
		"TestStage4WritesDuringTheCopy", "TestStage4WritesAtEveryStep", "TestStage4ReadAfterTheCommit", "TestStage4WriteDuringTheCommit")},
	{Title: "Stage 5: Lost replies", Tests: worth(4, faultsPackage,
		"TestStage5WriteReplyLost", "TestStage5RetryFollowsItsKey", "TestStage5MultiPutRegrouped",
		"TestStage5CommitUnheard", "TestStage5BeginReplyLost")},
	{Title: "Stage 6: Late messages and old configs", Tests: worth(4, faultsPackage,
		"TestStage6LateWrite", "TestStage6OldRecord", "TestStage6RepeatedChunk",
		"TestStage6ChunkOfAClosedMove", "TestStage6OldConfig")},
}

// Chance decides whether an unfinished protocol fails a seed, so the seeds wait for the six stages.
var randomFaults = course.Part{
	Title:    "Stages 1 to 6 under random faults",
	Requires: len(stages),
	Tests:    []course.Test{{Package: faultsPackage, Name: "TestRandomFaults", Points: 25, TimeFactor: 5}},
}

var ringStage = course.Part{Title: "Stage 7: A hash ring", Tests: worth(10, faultsPackage, "TestStage7EvenShares", "TestStage7FewKeysMove")}

func worth(points int, dir string, names ...string) (tests []course.Test) {
	for _, name := range names {
		tests = append(tests, course.Test{Package: dir, Name: name, Points: points})
	}
	return tests
}
