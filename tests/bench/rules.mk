# The benchmarks. BENCH names some of them (`make bench BENCH=launch`); QUICK=1 runs them at sizes
# that only show that they work.

.PHONY: bench
bench:
	@sh src/tools/packages.sh build test bench
	+@$(AGAIN) test-programs bench-programs $(if $(PYTHON),,$(BUILD)/numpy/installed)
	+@$(AGAIN) $(ORACLES)/python/installed || echo "Going on without Triton and its disassembler"
	@$(BUILD)/moonwarp tests/bench/run.lua $(if $(QUICK),--quick) $(DRIVER:%=--%) $(BENCH)

# Debian's NumPy is old, and has neither OpenBLAS nor vectorised sorts. If PyPI cannot be reached,
# the benchmarks go on with the NumPy that there is, and their tables say which.
$(BUILD)/numpy/installed:
	@echo "Installing NumPy from PyPI into $(@D)"
	@/usr/bin/python3 -m venv $(@D) && $(@D)/bin/pip install -q --only-binary :all: 'numpy>=2.2' && \
	  touch $@ || echo "Could not install it. PYTHON names another interpreter"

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
