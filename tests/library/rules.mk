# The kernel library's specs with every type on every device, where `make test` takes a sample.

# Those that use tiles run again as the older GPUs.
TILED_LIBRARY_SPECS := $(foreach name,attention epilogue tensor_product,tests/library/$(name)_spec.lua)

.PHONY: test-library
test-library: test-programs
	@MOONWARP_TEST_EVERY_TYPE=1 $(BUILD)/moonwarp tests/run.lua tests/library
	@for arch in 80 75; do echo "sim as sm_$$arch:"; \
	  MOONWARP_TEST_EVERY_TYPE=1 MOONWARP_SIM_ARCH=$$arch $(BUILD)/moonwarp tests/run.lua \
	    --devices sim $(TILED_LIBRARY_SPECS) || exit; done
