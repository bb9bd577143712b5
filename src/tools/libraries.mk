# Takes the flags of Lua and the other libraries from libraries.sh. LUA_CFLAGS, LUA_LIBS,
# LUA_STATIC_LIBS and EDIT_LIBS reach it by the environment, if they were given.

GOALS := $(or $(MAKECMDGOALS),all)
FOUND := $(BUILD)/libraries.mk

# A cross compiler, such as aarch64-linux-gnu-gcc, may have a pkg-config of its own.
CROSS_PKG_CONFIG = $(patsubst %-gcc,%-pkg-config,$(filter %-gcc,$(notdir $(CC))))
PKG_CONFIG ?= $(or $(shell command -v '$(CROSS_PKG_CONFIG)'),pkg-config)

quoted = '$(subst ','\'',$1)'

ifneq ($(filter-out clean dist uninstall,$(GOALS)),)
include $(FOUND)
endif

# `sudo make install` has lost the environment of the build, so it keeps what that found.
IS_SETTLED := $(and $(filter install,$(GOALS)),$(if $(MISSING_FOR_MODULE)$(MISSING_FOR_REST),,yes))

$(FOUND): $(if $(IS_SETTLED),,FORCE)
	@$(foreach name,CC CPPFLAGS LDFLAGS PKG_CONFIG,$(name)=$(call quoted,$($(name)))) \
	  sh src/tools/libraries.sh $(BUILD)

# Only a compile fails for a missing library, since `make test` goes on to install it.
MISSING = $(MISSING_FOR_MODULE) $(if $(filter-out %/moonwarp.so,$(GOALS)),$(MISSING_FOR_REST))

.PHONY: has-libraries
has-libraries:
	$(if $(strip $(MISSING)),@{ echo "Moonwarp cannot be built without:"; printf '  %s\n' $(MISSING); \
	  echo "docs/install.md says where it looks; $(BUILD)/libraries.log has what it tried."; \
	  exit 1; } >&2)
