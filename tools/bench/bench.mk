# The benchmarks. docs/guides/performance.md gives their method.

BENCH_DIR := bin/bench-results
BENCH_DRIVERS := $(or $(VMM),none qemu firecracker)
BENCH_RUN := bin/bench run -only '$(ONLY)' -samples $(or $(SAMPLES),0)
# The emulated host keeps all of its files in memory, and takes only what it uses.
BENCH_KVMHOST := -memory 16384

.PHONY: bench bench-programs $(addprefix bench-on-,none qemu firecracker)

# A run of part of the whole replaces only its own rows in the results.
bench: bench-programs ## Measure Cairn beside its baselines (VMM=qemu|firecracker|none ONLY=fork,pause SAMPLES=n)
	@mkdir -p $(BENCH_DIR)
	@$(if $(VMM)$(ONLY),,rm -f $(BENCH_DIR)/results.jsonl)
	@$(MAKE) --no-print-directory --keep-going -o setup $(addprefix bench-on-,$(BENCH_DRIVERS)); measured=$$?; \
		bin/bench report -dir $(BENCH_DIR) && exit $$measured

bench-programs: setup
	@$(NEED) zstd
	@$(GO_BUILD) -o bin/bench ./tools/bench
	@go build -buildvcs=false -ldflags -s -o bin/bench-app ./tools/bench/app

bench-on-none bench-on-qemu: bench-on-%:
	@$(TEST_ENV) $(AS_ROOT) $(BENCH_RUN) -vmm $* >>$(BENCH_DIR)/results.jsonl

# An emulated KVM host has one processor, since with two its kernel can crash as
# VMs come and go. So without KVM, two hosts each take half of the work.
bench-on-firecracker: KVMHOST_FLAGS ?= $(BENCH_KVMHOST)
bench-on-firecracker: have-firecracker
	@half() { $(TEST_ENV) $(WITH_KVM) $(BENCH_RUN) -vmm firecracker -half $$1 >>$(BENCH_DIR)/results.jsonl; }; \
	if $(AS_ROOT) bin/hostd doctor --vmm firecracker >/dev/null 2>&1; then half 0; \
	else half 1 & half 2; second=$$?; wait $$! && exit $$second; fi
