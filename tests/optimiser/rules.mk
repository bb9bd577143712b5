# The test of the passes steps in between the front end and the optimiser.
PASSES_TEST := $(BUILD)/tests/optimiser/passes_test
$(PASSES_TEST): $(BUILD)/obj/tests/optimiser/interpret.o
$(PASSES_TEST) $(BUILD)/tests/optimiser/fold_test: $(BUILD)/obj/tests/optimiser/arithmetic.o
$(PASSES_TEST): LDLIBS += -Wl,--wrap=pass_optimise

# A long run of it. SEED and PROGRAMS choose which programs.
.PHONY: fuzz-passes
fuzz-passes: $(PASSES_TEST)
	$(PASSES_TEST) $(or $(SEED),1000000) $(or $(PROGRAMS),100000)
