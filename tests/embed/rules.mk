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
	@build/thread/moonwarp tests/run.lua tests/embed/threads_test.c tests/cpu/order_spec.lua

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

# Hosts with Lua compiled in, which export all of its functions, a few, or none.
OTHER_LUAS := $(addprefix $(BUILD)/tests/embed/other_lua_,exported partial hidden)
TEST_PROGRAMS += $(if $(HAS_STATIC_LUA),$(OTHER_LUAS))
EXPORTS_exported := -Wl,-E
EXPORTS_partial := $(addprefix -Xlinker --export-dynamic-symbol=lua_, \
  settop pushstring error newuserdatauv)

$(OTHER_LUAS): $(BUILD)/tests/embed/other_lua_%: $(BUILD)/obj/tests/embed/other_lua.o
	$(SAY)
	$(Q)$(LINK) $(EXPORTS_$*) $< $(LUA_STATIC_LIBS) -ldl -lm -o $@

# The LÖVE example, on a virtual screen. The stand-in is slow, so it draws one frame.
CHECK_LOVE = MOONWARP_LIBRARY=$(abspath $(BUILD))/libmoonwarp.so \
  /usr/bin/python3 tests/embed/love/check.py
.PHONY: test-love
test-love:
	@sh src/tools/packages.sh build test love
	+@$(AGAIN) all $(if $(HAVE_CUDA_HEADERS),standin)
	@$(CHECK_LOVE) cpu 40
	$(if $(HAVE_CUDA_HEADERS),@MOONWARP_DRIVER=$(abspath $(BUILD))/tests/standin/libcuda.so \
	  $(CHECK_LOVE) cuda 1)
