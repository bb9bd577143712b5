# The long run of the random-program test. `cuda` is the stand-in driver unless FUZZ_DRIVER is
# emptied, for a real GPU. The cache is a private one, so that the user's own is not crowded out.
FUZZ_SEED ?= 1
FUZZ_PROGRAMS ?= 20000
FUZZ_DEVICES ?= cpu sim cuda
FUZZ_DRIVER ?= $(abspath $(BUILD)/tests/standin/libcuda.so)

.PHONY: fuzz
fuzz: test-programs
	$(Q)cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	  MOONWARP_CACHE="$$cache" $(if $(FUZZ_DRIVER),MOONWARP_DRIVER="$(FUZZ_DRIVER)") \
	  $(BUILD)/moonwarp tests/fuzz/run.lua $(FUZZ_SEED) $(FUZZ_PROGRAMS) $(FUZZ_DEVICES)
