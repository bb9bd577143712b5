HARDEN := $(BUILD)/tests/harden
HARDEN_OBJECTS := $(BUILD)/obj/tests/harden
HEAP_FUNCTIONS := malloc calloc realloc aligned_alloc posix_memalign strdup strndup realpath free \
  mmap munmap
FAILURE_TESTS := $(HARDEN)/memory_test $(HARDEN)/driver_test
TEST_PROGRAMS += $(HARDEN)/abuse $(HARDEN)/soak

$(FAILURE_TESTS): $(HARDEN_OBJECTS)/failures.o
$(FAILURE_TESTS) $(HARDEN)/soak: $(HARDEN_OBJECTS)/heap.o
$(FAILURE_TESTS) $(HARDEN)/soak: LDLIBS += $(HEAP_FUNCTIONS:%=-Wl,--wrap=%)
$(HARDEN)/readers_test: $(HARDEN_OBJECTS)/readers.o

$(HARDEN)/abuse $(HARDEN)/soak: $(HARDEN)/%: $(HARDEN_OBJECTS)/%.o $(LIBRARY)
	$(SAY)
	$(Q)$(LINK) $(filter %.o,$^) $(LIBRARY) $(LUA_LIBS) $(MW_LIBS) $(LDLIBS) -o $@

# The long runs. Each has a cache and a temporary folder of its own, and the stand-in driver.
LONG_RUN = scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
  export TMPDIR="$$scratch" MOONWARP_CACHE="$$scratch/cache" MOONWARP_TEST_BUILD=$(abspath $(BUILD)) \
  MOONWARP_DRIVER=$(abspath $(STANDIN)) MOONWARP_CUBLAS=$(abspath $(STANDIN)) && set -e

.PHONY: harden soak fuzz-readers

# Every allocation, driver call and wrong call, where the suite takes a sample.
harden: standin $(FAILURE_TESTS) $(HARDEN)/abuse
	$(Q)$(LONG_RUN); for test in $(FAILURE_TESTS); do HARDEN_ALL=1 $$test; done; \
	  for device in lua cpu sim cuda; do $(HARDEN)/abuse $$device 1; done

soak: standin $(HARDEN)/soak
	$(Q)$(LONG_RUN); for device in cuda cpu; do echo $$device; \
	  $(HARDEN)/soak $$device 1000000 10000 0; done

# libFuzzer on the readers of bytecode, files and packs. The rest of the library is linked as it is.
FUZZ_READERS_SECONDS ?= 300
READERS_FUZZ := $(BUILD)/fuzz-readers
READERS_FUZZ_SOURCES := tests/harden/readers.c src/bind/load.c src/toolchain/pack.c \
  $(wildcard src/formats/*.c src/compiler/bytecode/*.c)

$(READERS_FUZZ)/%.o: %.c $(call files_under,src,.h) | generated
	$(SAY)
	$(Q)clang $(MW_CPPFLAGS) -Itests -std=c11 -O1 -g -fsanitize=fuzzer-no-link,address,undefined \
	  -fno-sanitize-recover=all -c $< -o $@

$(READERS_FUZZ)/fuzzer: $(READERS_FUZZ_SOURCES:%.c=$(READERS_FUZZ)/%.o) $(LIBRARY)
	$(SAY)
	$(Q)clang -fsanitize=fuzzer,address,undefined $^ $(LUA_LIBS) $(MW_LIBS) -o $@

fuzz-readers:
	@sh src/tools/packages.sh build fuzz
	@$(AGAIN) $(BUILD)/moonwarp $(READERS_FUZZ)/fuzzer
	@mkdir -p $(READERS_FUZZ)/corpus
	$(Q)$(BUILD)/moonwarp tests/harden/seeds.lua $(READERS_FUZZ)/corpus
	$(Q)$(READERS_FUZZ)/fuzzer -max_total_time=$(FUZZ_READERS_SECONDS) -max_len=4096 -timeout=25 \
	  -print_final_stats=1 -artifact_prefix=$(READERS_FUZZ)/ $(READERS_FUZZ)/corpus
