# The benchmarks. BENCH names some of them (`make bench BENCH=launch`); QUICK=1 runs them at sizes
# that only show that they work.

.PHONY: bench
bench: test-programs bench-programs
	@$(BUILD)/moonwarp tests/bench/run.lua $(if $(QUICK),--quick) $(BENCH)

# Expanded late, so that it sees what other makefiles add.
.PHONY: bench-programs
.SECONDEXPANSION:
bench-programs: $$(BUNDLE_PROGRAMS)
