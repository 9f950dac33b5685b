# build/Makefile includes this file and overrides ROOT.
ROOT := .

GO      := go -C $(ROOT)
VERSION := $(shell git -C $(ROOT) describe --tags --always --dirty 2>/dev/null || echo dev)
# Without cgo the programs are static, and building them needs no C compiler.
BUILD   := CGO_ENABLED=0 $(GO) build -ldflags "-X shardkv/internal/cli.Version=$(VERSION)"
DIST     = shardkv-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)

TARGETS := all run check check-all soak replay lab lab-site mutants fuzz bench proof core stencil stencil-check lint licenses dist clean help
COURSE_TESTS := test_join test_leave_before_move test_leave_after_move \
	test_handout_example_moves test_complex_moves test_concurrent_joins_and_leaves \
	test_concurrent_moves test_get_server test_join_leave test_process_config \
	test_multiget test_multiput

# In "make check 5B", make takes 5B for a second target. It is check's argument.
SUITES := $(if $(filter check,$(MAKECMDGOALS)),$(filter-out $(TARGETS),$(MAKECMDGOALS)))

# Go knows what is out of date, so every target runs every time.
.PHONY: $(TARGETS) $(COURSE_TESTS) $(SUITES)

all:
	@$(BUILD) -o build/ ./cmd/...

run: all
	@exec $(ROOT)/build/kvctl up $(ARGS)

# Not "go run", which would not pass a SIGTERM on to the runner.
check check-all:
	@CGO_ENABLED=0 $(GO) build -o build/.check ./tools/check
	@cd $(ROOT) && exec build/.check $(if $(filter check-all,$@),-all -limit 5m,$(SUITES))

$(filter-out $(SUITES),$(COURSE_TESTS)):
	CGO_ENABLED=0 $(GO) test -c -gcflags 'all=-N -l' -o build/$@ ./tests/course

ifneq ($(SUITES),)
$(SUITES):
	@:
endif

SEEDS ?= 10000
soak:
	$(GO) test ./tests/faults -run '^TestRandomFaults' -count 1 -timeout 0 -v -seeds $(SEEDS) > $(ROOT)/build/soak.log; \
		status=$$?; grep -vE '^ *(=== |--- PASS: .*/)' $(ROOT)/build/soak.log; exit $$status

replay:
	@CGO_ENABLED=0 $(GO) build -o build/.replay ./tools/replay
	@cd $(ROOT) && exec build/.replay $(ARGS) $${SEED:+-- "$$SEED"}

lab lab-site:
	@CGO_ENABLED=0 $(GO) build -o build/.lab ./tools/lab
	@cd $(ROOT) && exec build/.lab $(if $(filter lab,$@),-serve) $${SEED:+-seed "$$SEED"}

mutants:
	@$(GO) run ./tools/mutants

FUZZTIME ?= 5m
fuzz:
	@cd $(ROOT) && grep -rE --include='*_test.go' '^func Fuzz' . | sed -E 's|/[^/]*:func (Fuzz[A-Za-z]*).*| \1|' | \
		while read -r package name; do \
			echo "$$package $$name"; go test "$$package" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit 1; \
		done

# tools/bench is a module of its own, which keeps the peers' clients out of go.mod.
bench:
	@CGO_ENABLED=0 go -C $(ROOT)/tools/bench build -o ../../build/.bench .
	@cd $(ROOT) && exec build/.bench $(ARGS)

proof:
	@CGO_ENABLED=0 go -C $(ROOT)/tools/bench build -o ../../build/.proof ./proof
	@cd $(ROOT) && exec build/.proof --plot build/balancing.svg $(ARGS)

# OUT is taken from the environment, where make puts it, so that it may have spaces.
ABSOLUTE_OUT = case "$$OUT" in ""|/*) ;; "~/"*) OUT="$$HOME/$${OUT\#??}";; *) OUT="$$PWD/$$OUT";; esac

core:
	@CGO_ENABLED=0 $(GO) build -o build/.core ./tools/core
	@$(ABSOLUTE_OUT); cd $(ROOT) && exec build/.core "$$OUT"

stencil:
	@CGO_ENABLED=0 $(GO) build -o build/.stencil ./tools/stencil
	@$(ABSOLUTE_OUT); cd $(ROOT) && exec build/.stencil $(if $(filter-out 0,$(HARD)),-hard) $(if $(SOLVED),-solved "$(SOLVED)") "$$OUT"

stencil-check:
	@$(GO) run ./tools/stencil -check $(if $(filter-out 0,$(PARTS)),-parts) $(if $(filter-out 0,$(MISTAKES)),-mistakes)

LINT_JS := { test -x node_modules/.bin/oxlint || npm ci --ignore-scripts; } && npm run --silent lint

# Without cgo, the checks share their compiled packages with the programs.
lint: export CGO_ENABLED := 0
# A shared cache would replay findings under another checkout's paths, where their nolint comments cannot be read.
lint: export GOLANGCI_LINT_CACHE := $(abspath $(ROOT))/build/.lint
lint:
	@cd $(ROOT) && unformatted=$$(gofmt -l .) && test -z "$$unformatted" || \
		{ echo "error: run gofmt -w on:" $$unformatted >&2; exit 1; }
	$(GO) vet ./...
	go -C $(ROOT)/tools/bench vet ./...
	cd $(ROOT) && PATH="$$PATH:$$(go env GOPATH)/bin" golangci-lint run ./...
	cd $(ROOT)/tools/bench && PATH="$$PATH:$$(go env GOPATH)/bin" golangci-lint run ./...
	cd $(ROOT)/internal/course/lab && $(LINT_JS)
	cd $(ROOT)/tests/integration/redis/node && $(LINT_JS)

# The licences of the libraries in the programs ask that their texts go with every copy.
# Some libraries hold code of others, with its licence beside it. Go's own texts are
# those of x/sys, and are taken from there because packaged toolchains lack them.
licenses:
	@rm -rf $(ROOT)/build/licenses
	@set -e; cd $(ROOT); \
		modules=$$(CGO_ENABLED=0 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/...); \
		printf '%s\n' "$$modules" | sort -u | while read -r module dir; do \
			texts=$$(cd "$$dir" && find . -type f ! -name '*.go' | grep -iE '/(licen[cs]e|copying|notice|patents)[^/]*$$') || \
				{ echo "error: $$module has no licence text" >&2; exit 1; }; \
			for text in $$texts; do \
				mkdir -p "build/licenses/$$module/$${text%/*}"; \
				cat "$$dir/$$text" > "build/licenses/$$module/$$text"; \
			done; \
		done; \
		cp -R build/licenses/golang.org/x/sys build/licenses/go

dist: licenses
	@rm -rf $(ROOT)/build/$(DIST)
	@$(BUILD) -trimpath -o build/$(DIST)/ ./cmd/...
	@cd $(ROOT) && cp -R README.md docs build/licenses build/$(DIST)/
	@cd $(ROOT)/build && tar -czf $(DIST).tar.gz $(DIST) && rm -r $(DIST)
	@echo build/$(DIST).tar.gz

clean:
	find $(ROOT)/build -mindepth 1 -maxdepth 1 ! -name Makefile ! -name .gitignore -exec rm -rf {} +

help:
	@echo 'make              build the programs into build/'
	@echo 'make run          start a cluster and a prompt; ARGS="--servers 5" goes to kvctl up'
	@echo 'make check        run the quick tests'
	@echo 'make check-all    run every test, the long suites too'
	@echo 'make check SUITE  run course tests: 5B or distributed_store (all twelve),'
	@echo '                  shardcontroller_tests, server_tests, shardkv_client_tests, test_NAME'
	@echo 'make test_NAME    build one course test as build/test_NAME, for a debugger'
	@echo 'make soak         run the random fault tests on 10,000 seeds, or SEEDS=N'
	@echo 'make replay       find a fault seed that fails; SEED=N repeats one exactly, and prints its events'
	@echo 'make lab          build the lab into build/lab/, and serve it; SEED=N opens a fault seed'
	@echo 'make lab-site     only build it'
	@echo 'make mutants      show that the fault tests catch each of a list of flaws'
	@echo 'make fuzz         fuzz each parser for 5 minutes, or FUZZTIME=30s'
	@echo 'make bench        compare with Redis, etcd, Kvrocks and nutcracker; ARGS="get64 put64" chooses rows'
	@echo 'make proof        measure what balancing gains over static ranges and a ring'
	@echo 'make core         write the core alone, as a module of its own, into OUT=DIR'
	@echo 'make stencil      write the starting repository of a course into OUT=DIR; HARD=1 adds a ring'
	@echo '                  and the random faults, and SOLVED=N or SOLVED=all fills in the answers'
	@echo 'make stencil-check  grade the stencils without and with their answers; PARTS=1 takes each stage,'
	@echo '                  and MISTAKES=1 shows that each of a list of mistakes loses points'
	@echo 'make lint         run gofmt, go vet and golangci-lint, and check the JavaScript'
	@echo 'make licenses     copy the licences of the libraries in the programs into build/licenses/'
	@echo 'make dist         pack the programs, docs and licences into an archive in build/'
	@echo 'make clean        empty build/'
	@echo
	@echo 'The course tests:'
	@printf '  %s\n' $(COURSE_TESTS)
