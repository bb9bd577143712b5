# The demo, the suite, the linters and the bundle. Each installs the packages that it lacks, and
# then builds in a second make, which sees them.

AGAIN = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS))
JOBS ?= $(shell nproc)

.PHONY: demo test docs bundle bundle-programs bundle-check

DEMO_SCRIPTS := scripts/saxpy.lua scripts/matmul.lua scripts/histogram.lua

demo:
	@sh src/tools/packages.sh build
	+@$(AGAIN) $(BUILD)/moonwarp
	@for script in $(DEMO_SCRIPTS); do $(BUILD)/moonwarp $$script || exit; done

# SPEC names files or folders, DEVICES is a list with commas, and FILTER is a Lua pattern for the
# names of tests. DRIVER is gpu or standin, to insist on one. THOROUGH=1 samples no sweep.
test:
	@sh src/tools/packages.sh build test
	+@$(AGAIN) test-programs
	@$(BUILD)/moonwarp tests/run.lua --jobs $(JOBS) $(if $(DEVICES),--devices '$(DEVICES)') \
	  $(if $(FILTER),--filter '$(FILTER)') $(DRIVER:%=--%) $(if $(THOROUGH),--thorough) $(SPEC)

# Rewrites the reference pages and editor annotations from lua/moonwarp/manual.
docs: $(BUILD)/moonwarp
	$(BUILD)/moonwarp src/tools/docs.lua

bundle:
	@sh src/tools/packages.sh build test
	+@$(AGAIN) bundle-programs
	@sh tests/bundle/make.sh $(BUILD) $(BUILD)/moonwarp $(BUILD)/moonwarp.so $(BUILD)/$(SONAME) \
	  $(BUILD)/libmoonwarp.so $(sort $(TEST_PROGRAMS) $(C_TESTS) $(BUNDLE_PROGRAMS))

bundle-programs: test-programs $(BUNDLE_PROGRAMS)

bundle-check: bundle
	@sh tests/bundle/check.sh $(BUILD)/bundle $(SPEC)

# FILES narrows the linters to some files.
FILES ?= $(shell find $(wildcard include src lua kernels scripts tests) \
  -name '*.[ch]' -o -name '*.lua' -o -name '*.py')
LINT_C = $(filter %.c,$(FILES))
LINT_CPPFLAGS += $(MW_CPPFLAGS) -Itests -isystem $(CUDA_HOME)/include
LUA_LANGUAGE_SERVER ?= $(or $(shell command -v lua-language-server), \
  build/tools/bin/lua-language-server)

.PHONY: lint lint-includes lint-format lint-tidy lint-warnings lint-lua lint-python lint-types format

lint:
	@sh src/tools/packages.sh build test lint
	+@$(AGAIN) -k -O lint-includes lint-types lint-format lint-lua lint-python lint-warnings \
	  lint-tidy

format:
	@clang-format -i $(filter %.c %.h,$(FILES))

lint-includes:
	@awk -f src/tools/check-includes.awk src/tools/includes.def \
	  $(foreach ending,.c .h .def .inc,$(call files_under,$(filter-out src/tools,$(wildcard src/*)),$(ending)))

lint-format:
	@clang-format --dry-run -Werror $(filter %.c %.h,$(FILES)) </dev/null

lint-tidy: $(LINT_C:%=lint-tidy/%)

# Warnings that need the optimiser come from building with WERROR=1, as .ci/run does.
lint-warnings: $(LINT_C:%=lint-warnings/%)

lint-warnings/%: $(GENERATED)
	@$(CC) $(LINT_CPPFLAGS) $(MW_CFLAGS) -Werror -fsyntax-only $*

lint-tidy/%: $(GENERATED)
	@out=$$(clang-tidy --quiet $* -- $(LINT_CPPFLAGS) -std=c11 $(WARNINGS) 2>&1) || \
	  { echo "$$out"; exit 1; }

lint-lua:
	@luacheck --quiet --no-color $(filter %.lua,$(FILES)) .luacheckrc

lint-python:
	$(if $(filter %.py,$(FILES)),@flake8 --max-line-length 100 $(filter %.py,$(FILES)))

lint-types: $(filter build/tools/%,$(LUA_LANGUAGE_SERVER))
	@sh src/tools/check-types.sh $(LUA_LANGUAGE_SERVER) $(BUILD)/lint

# Debian does not package it.
build/tools/bin/lua-language-server:
	@command -v micromamba >/dev/null || \
	  { echo "make lint needs lua-language-server, or micromamba to fetch it"; exit 1; }
	@echo "Installing lua-language-server from conda-forge into build/tools"
	@micromamba create -q -y -p $(CURDIR)/build/tools -c conda-forge lua-language-server >/dev/null
