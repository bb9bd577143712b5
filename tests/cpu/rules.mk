# Compares many more random kernels between the cpu and lua devices than the suite does.
.PHONY: fuzz-cpu
fuzz-cpu: $(BUILD)/moonwarp
	MOONWARP_IR=verify $(BUILD)/moonwarp tests/cpu/fuzz.lua $(or $(SEED),1) $(or $(PROGRAMS),2000)

lint-warnings/tests/bench/%: LINT_CPPFLAGS += -fopenmp

# It lies where CONDA_PREFIX can lead to it.
STANDIN_BLAS := $(BUILD)/tests/cpu/lib/libopenblas.so.0
TEST_PROGRAMS += $(STANDIN_BLAS)

$(STANDIN_BLAS): tests/cpu/openblas.c
	$(SAY)
	$(Q)$(LINK) $(MW_CPPFLAGS) -shared $< -o $@
