PARTICLES := $(BUILD)/tests/embed/particles
TEST_PROGRAMS += $(PARTICLES)

# As a user builds it: from the public header and the shared library alone.
$(PARTICLES): scripts/hosts/particles.c include/moonwarp.h $(BUILD)/libmoonwarp.so
	$(SAY)
	$(Q)$(LINK) -Iinclude $< -L$(BUILD) -lmoonwarp -Wl,-rpath,'$$ORIGIN/../..' -o $@

# Its allocations fail in turn, as those of the tests in tests/harden do.
STRUCT_FAILURES := $(BUILD)/tests/embed/struct_memory_test
$(STRUCT_FAILURES): $(BUILD)/obj/tests/harden/heap.o
$(STRUCT_FAILURES): LDLIBS += $(HEAP_FUNCTIONS:%=-Wl,--wrap=%)

# ThreadSanitizer needs a build of its own, so this makes only what the one test needs.
.PHONY: test-threads
test-threads:
	@$(AGAIN) SANITIZE=thread $(addprefix build/thread/,moonwarp tests/embed/threads_test) \
	  $(if $(HAVE_CUDA_HEADERS),standin)
	@build/thread/moonwarp tests/run.lua tests/embed/threads_test.c

# It has the shared library, so that another Lua can be loaded ahead of ours.
HOSTILE := $(BUILD)/tests/embed/hostile
COMMA_LOCALE := $(BUILD)/tests/embed/locales/de_DE/LC_NUMERIC
TEST_PROGRAMS += $(HOSTILE) $(COMMA_LOCALE)

$(HOSTILE): $(BUILD)/obj/tests/embed/hostile.o | $(BUILD)/libmoonwarp.so
	$(SAY)
	$(Q)$(LINK) $< -L$(BUILD) -lmoonwarp -Wl,-rpath,'$$ORIGIN/../..' $(LUA_LIBS) -lm -o $@

$(COMMA_LOCALE):
	$(SAY)
	$(Q)localedef -i de_DE -f ISO-8859-1 $(@D)
