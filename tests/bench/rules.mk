# The benchmarks. BENCH names some of them (`make bench BENCH=launch`); QUICK=1 runs them at sizes
# that only show that they work.

.PHONY: bench
bench:
	@sh src/tools/packages.sh build test bench
	+@$(AGAIN) test-programs bench-programs
	@$(BUILD)/moonwarp tests/bench/run.lua $(if $(QUICK),--quick) $(DRIVER:%=--%) $(BENCH)

# Expanded late, so that it sees what other makefiles add.
.PHONY: bench-programs
.SECONDEXPANSION:
bench-programs: $$(BUNDLE_PROGRAMS)

# Lua modules in C, which take Lua's functions from the command.
BENCH_MODULES := $(BUILD)/tests/bench/native.so $(BUILD)/tests/bench/bare.so
TEST_PROGRAMS += $(BENCH_MODULES)

$(BUILD)/tests/bench/native.so: $(BUILD)/obj/src/toolchain/worker/load.o

$(BENCH_MODULES): $(BUILD)/%.so: $(BUILD)/obj/%.o $(LIBRARY)
	$(SAY)
	$(Q)$(LINK) -shared $(filter %.o,$^) $(LIBRARY) $(MW_LIBS) -o $@
