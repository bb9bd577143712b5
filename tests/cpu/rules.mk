# Compares many more random kernels between the cpu and lua devices than the suite does.
.PHONY: fuzz-cpu
fuzz-cpu: $(BUILD)/moonwarp
	MOONWARP_IR=verify $(BUILD)/moonwarp tests/cpu/fuzz.lua $(or $(SEED),1) $(or $(PROGRAMS),2000)

lint-warnings/tests/bench/%: LINT_CPPFLAGS += -fopenmp
