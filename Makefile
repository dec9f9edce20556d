ALL     := ./... ./ctrlq/... ./bench/... ./examples/...
CACHE   := $(CURDIR)/.cache
LINT    := 2.12.2
APIDIFF := v0.0.0-20260410095643-746e56fc9e2f
FUZZTIME ?= 10m
TALES    ?= 2000
ROUNDS   ?= 3

.PHONY: help demo test race oldest newest compat snippets upstream e2e alerts install-check release release-check lint vet fuzz soak mutate bench bench-quick

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

demo: ## Play the stories on client-go, controller-runtime and wakeq
	go run ./examples/demo

test: ## Run the tests of every module; needs only Go
	go test $(ALL)

# Without optimisation Kubernetes' libraries build in a third of the time.
race: ## Run the tests with the race detector, self-checks and tiny pages; needs a C compiler
	go test -race -vet=off -tags invariants -gcflags='k8s.io/...=-N -l -dwarf=false' -ldflags=-w -short ./... ./ctrlq/...

# Without optimisation the old controller-runtime builds in a third of the time.
oldest: ## Run the tests on client-go v0.31.0 and controller-runtime v0.22.0
	GOWORK=off go test ./workqueue ./metrics ./ratelimit ./queue ./heap ./debug ./audit ./slots
	cd ctrlq && GOWORK=off go test -vet=off -tags light -gcflags='all=-N -l -dwarf=false' -ldflags=-w -short ./...

newest: ## Run the root module's tests, and those of Pause, on client-go v0.38.0; downloads Go 1.27.3
	GOTOOLCHAIN=go1.27.3 hack/newest.sh

compat: $(CACHE)/apidiff-$(APIDIFF)/apidiff ## Check that the changelog names each break of the released API
	hack/compat.sh $<

snippets: ## Check that the docs' snippets compile on the oldest Go that wakeq supports
	hack/snippets.sh

upstream: ## Play three stories on Kubernetes' own controllers, with their import line changed
	hack/upstream.sh

e2e: ## Run the examples on a real kube-apiserver and etcd, and the debug page in Chromium
	assets=$$(hack/servers.sh) && cd examples && KUBEBUILDER_ASSETS=$$assets go test -count=1 -tags e2e ./...

alerts: ## Test the alert rules; needs promtool
	promtool test rules metrics/testdata/alerts_test.yaml

install-check: ## Install the committed HEAD as a user would, and run the README's program
	hack/install-check.sh

release: ## Commit and tag a release of both modules, as in VERSION=v0.1.0; pushes nothing
	hack/release.sh $(VERSION)

release-check: ## Cut releases in a scratch copy, and check the versions that a user gets
	hack/release-check.sh

lint: $(CACHE)/lint-$(LINT)/bin/golangci-lint ## Run golangci-lint on all code
	$< run --build-tags e2e $(ALL)
	$< run --build-tags invariants ./heap ./internal/...

vet: ## Run go vet on all code
	go vet -tags e2e $(ALL)
	go vet -tags invariants ./heap ./internal/...

# go test -fuzz would also instrument the model and the standard library, which halves the rate.
# FuzzQueue shortens a failure itself, and Go's minimiser would take most of the time.
fuzz: ## Run each fuzz target for FUZZTIME, and the kit against stock for TALES random hours
	go test -c -tags invariants $(foreach p,fuzz queue heap internal/...,-gcflags=./$p=-d=libfuzzer) -o $(CACHE)/fuzz.test ./fuzz
	cd fuzz && $(CACHE)/fuzz.test -test.run '^$$' -test.fuzztime $(FUZZTIME) -test.fuzzminimizetime 0 -test.fuzz FuzzQueue -test.fuzzcachedir $(CACHE)/fuzz
	go test -tags invariants -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 2s -fuzz FuzzHeap ./heap
	go test -tags invariants -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 2s -fuzz FuzzTable ./internal/table
	go test -v -timeout 2h -run 'InRandom|RunForRun|ThatOnServes' ./ctrlq/kit -tales $(TALES)

soak: ## Churn a million keys through a simulated week
	go test -v -timeout 30m -run Soak ./fuzz -soak

mutate: ## Count the mutants of the state machine and the heap that the tests kill
	go run ./fuzz/internal/mutate

bench: ## Run every benchmark ROUNDS times and rewrite the figures in docs/; takes half an hour
	cd bench && go run ./report -rounds $(ROUNDS)

bench-quick: ## Time a whole manager and the production workload, and count the bytes; takes under five minutes
	cd bench && go run ./report -quick

$(CACHE)/lint-$(LINT)/bin/golangci-lint:
	if command -v micromamba >/dev/null; then \
		micromamba create -q -y -p $(CACHE)/lint-$(LINT) -c conda-forge golangci-lint=$(LINT); \
	else \
		GOWORK=off GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT); \
	fi

$(CACHE)/apidiff-$(APIDIFF)/apidiff:
	GOWORK=off GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF)
