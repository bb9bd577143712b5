# The worker is a program of its own, whose bytes the library carries: see process.h. It is never
# sanitized, since NVRTC is nearly all that it runs.
WORKER_SOURCES := $(wildcard src/toolchain/worker/*.c)
WORKER_SHARED := src/toolchain/channel.c src/base/text.c
WORKER := $(BUILD)/gen/toolchain/worker
OPTIONAL_SOURCES += $(WORKER_SOURCES)

$(WORKER): $(WORKER_SOURCES) $(WORKER_SHARED) src/toolchain/nvrtc_calls.def \
  $(wildcard src/toolchain/worker/*.h) src/toolchain/channel.h src/toolchain/nvrtc_api.h \
  src/base/text.h src/base/error.h
	$(SAY)
	$(Q)$(CC) $(MW_CPPFLAGS) -std=c11 $(WARNINGS) -O2 -s -pthread \
	  $(filter-out -fsanitize%,$(LDFLAGS)) $(filter %.c,$^) -ldl -o $@

$(WORKER).h: $(WORKER) src/tools/embed.sh
	$(SAY)
	$(Q)sh src/tools/embed.sh text $< > $@

generated $(BUILD)/obj/src/toolchain/process.o: $(WORKER).h
lint-tidy/src/toolchain/process.c lint-warnings/src/toolchain/process.c: $(WORKER).h
