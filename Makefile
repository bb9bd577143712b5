# Builds the command, the Lua module and the library into $(BUILD). docs/development.md lists the
# targets and the hooks that src/*/rules.mk and tests/*/rules.mk may use.

VERSION := $(shell sed -n 's/^.define MW_VERSION "\(.*\)"/\1/p' include/moonwarp.h)
SONAME := libmoonwarp.so.$(firstword $(subst ., ,$(VERSION)))

# SANITIZE=address (with UBSan) or SANITIZE=thread builds into a folder of its own.
ifdef SANITIZE
BUILD ?= build/$(SANITIZE)
CFLAGS ?= -O1 -g1
SANITIZE_FLAGS := -fsanitize=$(SANITIZE:address=address,undefined) -fno-sanitize-recover=all \
  -fno-omit-frame-pointer
# gcc 12's leak checker guesses the extent of a loaded library's thread-local data from its address,
# and crashes when NVRTC's happens to lie 16 bytes into a page. It finds leaks without that guess.
export ASAN_OPTIONS := intercept_tls_get_addr=0:$(ASAN_OPTIONS)
endif
BUILD ?= build
# Unless functions start cache lines, a launch's time moves by a fifth with changes elsewhere.
CFLAGS ?= -O2 -g -falign-functions=64

CUDA_HOME ?= /usr/local/cuda
HAVE_CUDA_HEADERS := $(wildcard $(CUDA_HOME)/include/cuda.h)

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
MW_CPPFLAGS = -D_GNU_SOURCE -Iinclude -Isrc -I$(BUILD)/gen $(LUA_CFLAGS) $(LIBRARY_CFLAGS) $(CPPFLAGS)
# On aarch64 a char would be unsigned, and Clang would fuse products and sums that x86-64 rounds.
SAME_EVERYWHERE := -fsigned-char -ffp-contract=off
MW_CFLAGS = -std=c11 $(SAME_EVERYWHERE) $(WARNINGS) -fPIC -pthread $(SANITIZE_FLAGS) $(CFLAGS)
MW_LIBS = $(XXHASH_LIBS) $(RUN_PATHS) -ldl -lm
COMPILE = $(CC) $(MW_CPPFLAGS) $(MW_CFLAGS) -MMD -MP
LINK = $(CC) $(MW_CFLAGS) $(LDFLAGS)

# V=1 shows whole commands.
Q := $(if $(V),,@)
SAY = @mkdir -p $(@D)$(if $(V),,; echo "  $@")

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

OPTIONAL_SOURCES := # under src/, but not part of the library
TEST_PROGRAMS := # built before the suite runs
BUNDLE_PROGRAMS := # built for the bundle, beside TEST_PROGRAMS
C_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/*_test.c))
LIBRARY := $(BUILD)/libmoonwarp.a

# The files with an ending, at any depth below a folder: $(call files_under,src/sim,.c).
files_under = $(sort $(shell find $1 -name '*$2' 2>/dev/null))

include src/tools/libraries.mk
include $(wildcard src/*/rules.mk tests/*/rules.mk)

LIB_SOURCES := $(filter-out $(OPTIONAL_SOURCES),$(call files_under,src,.c))
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/obj/%.o)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
LUA_MODULES := $(sort $(wildcard lua/moonwarp/*.lua lua/moonwarp/*/*.lua kernels/*.lua))
GENERATED := $(patsubst src/%,$(BUILD)/gen/%.h,$(call files_under,src,.inc)) \
  $(BUILD)/gen/bind/builtin_modules.h

.PHONY: all clean generated test-programs FORCE
all: $(BUILD)/moonwarp $(BUILD)/moonwarp.so $(BUILD)/libmoonwarp.so $(LIBRARY)
generated: $(GENERATED)
test-programs: all $(TEST_PROGRAMS) $(C_TESTS)

clean:
	rm -rf $(BUILD)

# Each list is rewritten only when it changes, so that a removed file causes a rebuild too.
$(BUILD)/gen/%.list: FORCE
	@mkdir -p $(@D); echo $($*) | cmp -s - $@ || echo $($*) > $@

$(BUILD)/gen/%.inc.h: src/%.inc src/tools/embed.sh
	$(SAY)
	$(Q)sh src/tools/embed.sh text $< > $@

$(BUILD)/gen/bind/builtin_modules.h: $(LUA_MODULES) $(BUILD)/gen/LUA_MODULES.list src/tools/embed.sh
	$(SAY)
	$(Q)sh src/tools/embed.sh modules $(LUA_MODULES) > $@

$(BUILD)/obj/%.o: %.c | has-libraries $(GENERATED)
	$(SAY)
	$(Q)$(COMPILE) -fvisibility=hidden -c $< -o $@

$(LIBRARY): $(LIB_OBJECTS) $(BUILD)/gen/LIB_SOURCES.list
	$(SAY)
	$(Q)rm -f $@ && $(AR) rcs $@ $(LIB_OBJECTS)

# See src/embed/rules.mk.
$(WHOLE)/library.o: $(LIB_OBJECTS)

$(BUILD)/$(SONAME): $(WHOLE)/moonwarp.o
	$(SAY)
	$(Q)$(LINK) -shared -Wl,-soname,$(SONAME) $< $(LUA_LIBS) $(MW_LIBS) -o $@

$(BUILD)/libmoonwarp.so: $(BUILD)/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

# A module takes Lua's functions from the program that loads it.
$(BUILD)/moonwarp.so: $(MODULE_OBJECTS)
	$(SAY)
	$(Q)$(LINK) -shared $^ $(MW_LIBS) -o $@

# The command exports Lua's functions and ours to the C modules that scripts load.
$(BUILD)/moonwarp: $(CLI_OBJECTS) $(LIB_OBJECTS) $(BUILD)/gen/LIB_SOURCES.list
	$(SAY)
	$(Q)$(LINK) -Wl,-E $(CLI_OBJECTS) $(LIB_OBJECTS) $(CLI_LUA_LIBS) $(EDIT_LIBS) $(MW_LIBS) -o $@

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(LIBRARY)
	$(SAY)
	$(Q)$(LINK) $(filter %.o,$^) $(LIBRARY) $(LUA_LIBS) $(MW_LIBS) $(LDLIBS) -o $@

$(BUILD)/obj/tests/%.o: MW_CPPFLAGS += -Itests
.PRECIOUS: $(BUILD)/obj/%.o $(BUILD)/gen/%.list

include $(filter-out %/libraries.mk,$(wildcard src/tools/*.mk))
-include $(call files_under,$(BUILD)/obj $(BUILD)/tests,.d)
