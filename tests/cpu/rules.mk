# Compares many more random kernels between the cpu and lua devices than the suite does.
.PHONY: fuzz-cpu
fuzz-cpu: $(BUILD)/moonwarp
	$(BUILD)/moonwarp tests/cpu/fuzz.lua $(or $(COUNT),2000) $(SEED)

lint-warnings/tests/bench/cpu/openmp.c: LINT_CPPFLAGS += -fopenmp
