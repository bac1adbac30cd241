# `make help` lists the targets.

VERSION := 0.2.0
PREFIX ?= /usr/local
PLATFORMS := all

export CGO_ENABLED := 0
export CHECKPOINT_DISABLE := 1
# sudo's PATH lacks Go, and an ordinary user's lacks mke2fs.
export PATH := $(CURDIR)/bin/tools:$(PATH):/usr/local/go/bin:/usr/sbin:/sbin

AS_ROOT := tools/setup/as-root
NEED := tools/setup/need

# These flags affect only linking, so builds, tests and vet share compiled packages.
GO_BUILD := go build -buildvcs=false -ldflags '-X main.version=$(VERSION)'

PKG := ./...
RUN :=
export RUN
# The slowest packages start first, so that none is left running alone at the end.
SLOW_FIRST = $(patsubst ./...,$(addprefix ./internal/e2e/,vms terraform hosts commands continuation builds console) ./...,$(PKG))
TEST_BIN := bin
SEEDED := tools/setup/with-seeds
TEST_ENV = CAIRN_TEST_BIN="$(CURDIR)/$(TEST_BIN)" TF_ACC=1
# Tests give up by themselves, so the time-out is only for one that hangs. lint runs vet.
TEST_TIMEOUT := 2h
GO_TEST = go test -count=1 -p 2 -vet=off -timeout $(TEST_TIMEOUT) -exec "'$(CURDIR)/$(AS_ROOT)'"
# The upgrade test would build them itself, but as root.
BUILD_RELEASES = $(if $(filter %/... %/upgrade,$(PKG)),tools/setup/build-releases >/dev/null)

DEMO := bin/demo --bin bin --example examples/quickstart
WITH_KVM = CAIRN_FIRECRACKER="$$(tools/setup/find-firecracker)" $(AS_ROOT) bin/kvmhost -if-needed $(KVMHOST_FLAGS) --
SHELL_SCRIPTS = $(shell grep -rlE --exclude-dir=node_modules '^.!/.*[/ ](ba)?sh$$' .ci tools examples)
FROM_QEMU = CAIRN_TEST_FROM_QEMU="$(CURDIR)/bin/from-qemu.tar"

.DEFAULT_GOAL := build
# The suites each want the whole machine.
.NOTPARALLEL:
.PHONY: help build setup install demo test test-long test-race test-terraform-versions test-install lint docs wheel dist clean \
	test-firecracker test-firecracker-suite test-firecracker-long test-firecracker-demo \
	demo-program test-programs kvmhost have-firecracker

help: ## List the targets
	@awk -F ':.*## ' 'NF == 2 && /^[a-z]/ { printf "%-24s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the provider, hostd, cairn and cairn-guest into bin/
	@$(GO_BUILD) -o bin/ . ./hostd ./hostd/cairn ./hostd/cairn-guest

# Only test-firecracker needs Firecracker, so a failed download of it stops nothing else.
setup: build ## Get what is missing: QEMU, e2fsprogs, kmod, BusyBox, xz, Terraform, the guest kernel
	@$(NEED) qemu mke2fs depmod busybox xz terraform
	@$(AS_ROOT) bin/hostd setup || $(AS_ROOT) bin/hostd doctor --vmm qemu

install: build ## Install the programs in PREFIX, and the provider for this user
	@tools/setup/install "$(PREFIX)" $(VERSION)

demo: setup demo-program ## Run examples/quickstart and print what it proved (VMM=name; KEEP=1 leaves it up, with a link to the console)
	@$(AS_ROOT) $(DEMO) $(if $(VMM),--vmm $(VMM)) $(if $(filter-out 0,$(KEEP)),--keep)

# SeaweedFS has a line of its own, since it may be fetched with curl.
test: setup test-programs ## Run the unit and acceptance tests (PKG=./path RUN=regexp)
	@$(NEED) bzip2 curl python3 jdk venv npm chromium
	@$(NEED) seaweedfs
	@tools/setup/find-terraform >/dev/null
	@$(BUILD_RELEASES)
	$(TEST_ENV) $(SEEDED) $(GO_TEST) -run "$$RUN" $(SLOW_FIRST)

test-long: TEST_TIMEOUT := 6h
test-long: kvmhost test-programs ## Run the slow tests (PKG=./path RUN=regexp)
	@$(NEED) bzip2 curl mmdebstrap npm venv pip jdk postgres sshd
	@$(NEED) seaweedfs mailpit etcd prometheus openssl
	$(TEST_ENV) $(SEEDED) $(GO_TEST) -tags long -run "$${RUN:-^TestLong}" $(PKG)

# The detector needs cgo, which the programs that run in guests cannot have.
test-race: TEST_BIN := bin/race
test-race: setup test-programs ## Run tests of every package, and a hostd with VMs, under the race detector (PKG=./path RUN=regexp)
	@$(NEED) bzip2 curl python3 jdk venv npm chromium cc
	@$(NEED) seaweedfs
	@tools/setup/find-terraform >/dev/null
	CGO_ENABLED=1 $(GO_BUILD) -race -o bin/race/ . ./hostd ./hostd/cairn
	@cp bin/cairn-guest bin/test-* bin/race/
	CGO_ENABLED=1 PKG="$(filter-out ./...,$(PKG))" $(TEST_ENV) $(SEEDED) tools/test-race.sh $(GO_TEST) -race

test-terraform-versions: setup ## Run the provider's tests on Terraform 1.11 and 1.15, and OpenTofu 1.11
	@tools/setup/find-terraform >/dev/null
	$(TEST_ENV) tools/terraform-versions.sh \
		go test -count=1 -exec "'$(CURDIR)/$(AS_ROOT)'" -timeout 2h -run "$$RUN" ./internal/e2e/terraform

test-install: ## Run the quickstart on a fresh Debian, from the .deb, the tarball and a clone
	@$(NEED) mmdebstrap terraform
	@$(MAKE) --no-print-directory dist PLATFORMS=host
	$(AS_ROOT) tools/dist/test-install dist/release/cairn_$(VERSION)_amd64.deb dist/release/cairn-host_$(VERSION)_linux_amd64.tar.gz \
		"$$(go env GOROOT)" "$$(go env GOMODCACHE)" "$$(go env GOCACHE)"

test-firecracker: test-firecracker-suite test-firecracker-demo ## Run the driver suite and the quickstart on Firecracker

test-firecracker-suite: have-firecracker test-programs ## Run the driver suite on Firecracker (RUN=regexp)
	@go test -c -o bin/suite.test ./internal/e2e/vms
	$(TEST_ENV) CAIRN_TEST_VMM=firecracker $(WITH_KVM) env -C internal/e2e/vms \
		../../../bin/suite.test -test.v -test.timeout 2h -test.run "$$RUN"

test-firecracker-long: have-firecracker test-programs ## Run the suite's slow tests on Firecracker (RUN=regexp OLD_FIRECRACKER=path)
	@go test -c -tags long -o bin/suite-long.test ./internal/e2e/vms
	$(TEST_ENV) $(FROM_QEMU) $(AS_ROOT) env -C internal/e2e/vms ../../../bin/suite-long.test -test.run '^TestQEMU'
	$(TEST_ENV) $(FROM_QEMU) CAIRN_TEST_VMM=firecracker CAIRN_TEST_OLD_FIRECRACKER="$(abspath $(OLD_FIRECRACKER))" $(WITH_KVM) env -C internal/e2e/vms \
		../../../bin/suite-long.test -test.v -test.timeout 6h -test.run "$${RUN:-^Test(Long|Firecracker)}"

test-firecracker-demo: have-firecracker demo-program ## Run the quickstart on Firecracker
	$(WITH_KVM) $(DEMO) --vmm firecracker

# A cache shared with another checkout reports that one's files, and misses their exclusions once it is gone.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint
lint: ## Run gofmt, go vet, golangci-lint, shellcheck, actionlint, ruff, mypy and tsc, and check the docs and examples
	@$(NEED) golangci-lint shellcheck actionlint terraform npm
	@unformatted=$$(gofmt -l *.go hostd internal tools examples) && test -z "$$unformatted" || \
		{ echo "Run gofmt -w on:" $$unformatted; exit 1; }
	go vet -tags long ./...
	golangci-lint run ./...
	shellcheck $(SHELL_SCRIPTS)
	actionlint .github/workflows/*.yml
	tools/python/lint
	tools/console/lint
	tools/docs.sh --check

docs: ## Generate docs/, but for its guides, from templates/ and the provider's schema
	tools/docs.sh

wheel: ## Build the Python SDK into dist/
	python=$$(tools/setup/python-env tools/python/requirements.txt) && \
		env -C tools/python "$$python" -m hatchling build --target wheel --directory "$(CURDIR)/dist"

dist: ## Build the release files into dist/release (PLATFORMS=host for linux/amd64 alone)
	@$(NEED) goreleaser
	tools/dist/build $(VERSION) $(PLATFORMS)

clean: ## Remove bin/ and dist/
	rm -rf bin dist

-include tools/bench/bench.mk

demo-program:
	@$(GO_BUILD) -o bin/demo ./tools/demo

test-programs:
	@$(GO_BUILD) -o bin/test-workload ./internal/e2e/testhost/workload
	@$(GO_BUILD) -o bin/test-agent ./internal/e2e/continuation/agent
	@$(GO_BUILD) -o bin/test-rpc ./internal/e2e/continuation/rpc

kvmhost: setup
	@$(NEED) virtiofsd
	@$(GO_BUILD) -o bin/kvmhost ./tools/kvmhost

have-firecracker: kvmhost
	@tools/setup/find-firecracker >/dev/null || \
		{ echo "There is no Firecracker: put firecracker on the PATH, or its path in CAIRN_FIRECRACKER."; exit 1; }
