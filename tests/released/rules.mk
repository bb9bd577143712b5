# Each release's C hosts and embedding tests, built from its snapshot against its own moonwarp.h.
# Like a user's programs, they are not linked again when the library changes.
RELEASES := $(patsubst tests/released/%.tar.gz,%,$(wildcard tests/released/*.tar.gz))
released_sources = $(filter scripts/hosts/%.c tests/embed/%_test.c, \
  $(shell tar -tzf tests/released/$1.tar.gz))

$(BUILD)/tests/released/%/source/unpacked: tests/released/%.tar.gz
	$(SAY)
	$(Q)tar -xzf $< -C $(@D) && touch $@

# $1 is the release and $2 the source. plugin_test loads the library itself, hence --as-needed.
define released_host
TEST_PROGRAMS += $(BUILD)/tests/released/$1/$(basename $(notdir $2))
$(BUILD)/tests/released/$1/$(basename $(notdir $2)): $(BUILD)/tests/released/$1/source/unpacked \
  | $(BUILD)/libmoonwarp.so
	$$(SAY)
	$$(Q)$$(LINK) -O0 -w -D_GNU_SOURCE -I$$(<D)/include -I$$(<D)/tests $$(LUA_CFLAGS) $$(<D)/$2 \
	  -L$(BUILD) -Wl,-rpath,'$$$$ORIGIN/../../..' -Wl,--as-needed -lmoonwarp $$(LUA_LIBS) -ldl -lm \
	  -o $$@
endef

$(foreach release,$(RELEASES),$(foreach source,$(call released_sources,$(release)), \
  $(eval $(call released_host,$(release),$(source)))))

# It is loaded ahead of everything, so it takes no sanitizer.
TEST_PROGRAMS += $(BUILD)/tests/released/getenv.so
$(BUILD)/tests/released/getenv.so: tests/released/getenv.c
	$(SAY)
	$(Q)$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -shared -fPIC $< -o $@

.PHONY: release-snapshot
release-snapshot:
	@sh src/tools/packages.sh build test
	@sh tests/released/snapshot.sh $(COMMIT)
