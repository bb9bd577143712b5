# The kernel library's specs with every type on every device, where `make test` takes a sample.

.PHONY: test-library
test-library: test-programs
	@MOONWARP_TEST_EVERY_TYPE=1 $(BUILD)/moonwarp tests/run.lua tests/library
