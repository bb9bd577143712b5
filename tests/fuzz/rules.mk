# The long run of the random-program test, split among JOBS processes. `cuda` is the stand-in driver
# unless FUZZ_DRIVER is emptied, for a real GPU. The stand-in claims a GPU newer than NVRTC, since
# a cubin would triple the time and it runs the PTX anyway. Nothing is used twice, so none is cached.
FUZZ_SEED = $(or $(SEED),1)
FUZZ_PROGRAMS = $(or $(PROGRAMS),20000)
FUZZ_DEVICES ?= cpu sim cuda
FUZZ_DRIVER ?= $(abspath $(BUILD)/tests/standin/libcuda.so)

# $(call fuzz_in_shares,how many programs,the script,its words after the first seed and the count)
fuzz_in_shares = each=$$((($1 + $(JOBS) - 1) / $(JOBS))) && \
  seq $(FUZZ_SEED) $$each $$(($(FUZZ_SEED) + $1 - 1)) | \
  MOONWARP_IR=verify MOONWARP_CACHE_MB=0 STANDIN_ARCH=200 STANDIN_DRIVER=99000 \
  $(if $(FUZZ_DRIVER),MOONWARP_DRIVER="$(FUZZ_DRIVER)") \
  xargs -P $(JOBS) -I FIRST $(BUILD)/moonwarp $2 FIRST $$each $3

.PHONY: fuzz fuzz-elements
fuzz: test-programs
	$(Q)$(call fuzz_in_shares,$(FUZZ_PROGRAMS),tests/fuzz/run.lua,$(FUZZ_DEVICES))

fuzz-elements: test-programs
	$(Q)$(call fuzz_in_shares,$(or $(PROGRAMS),2000),tests/fuzz/run.lua,elements lua $(FUZZ_DEVICES))
