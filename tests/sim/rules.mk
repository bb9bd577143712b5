# libFuzzer on the PTX parser and interpreter, from seeds that NVRTC makes of our own kernels. The
# corpus is kept between runs, beside any input that crashed.
FUZZ_PTX_SECONDS ?= 300
PTX_FUZZ := $(BUILD)/fuzz-ptx
PTX_FUZZ_SOURCES := tests/sim/parse_fuzz.c $(call files_under,src/base src/sim,.c)

$(PTX_FUZZ)/%.o: %.c $(call files_under,src/base src/sim,.h)
	$(SAY)
	$(Q)clang $(MW_CPPFLAGS) -std=c11 -O1 -g -fsanitize=fuzzer-no-link,address,undefined \
	  -fno-sanitize-coverage=trace-cmp -fno-sanitize-recover=all -c $< -o $@

$(PTX_FUZZ)/fuzzer: $(PTX_FUZZ_SOURCES:%.c=$(PTX_FUZZ)/%.o)
	$(SAY)
	$(Q)clang -fsanitize=fuzzer,address,undefined $^ $(MW_LIBS) -o $@

.PHONY: fuzz-ptx
fuzz-ptx:
	@sh src/tools/packages.sh build fuzz
	@$(AGAIN) $(BUILD)/moonwarp $(PTX_FUZZ)/fuzzer
	@mkdir -p $(PTX_FUZZ)/corpus
	$(Q)$(BUILD)/moonwarp tests/sim/seeds.lua $(PTX_FUZZ)/corpus
	$(Q)ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=64 $(PTX_FUZZ)/fuzzer \
	  -max_total_time=$(FUZZ_PTX_SECONDS) -max_len=16384 -timeout=60 -print_final_stats=1 \
	  -artifact_prefix=$(PTX_FUZZ)/ $(PTX_FUZZ)/corpus
