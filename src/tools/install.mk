# Installing, uninstalling and the source tarball. docs/install.md describes them.

PREFIX ?= /usr/local
LIBDIR := lib
PUBLIC_LIBRARY := $(BUILD)/public/libmoonwarp.a
TARBALL := $(BUILD)/moonwarp-$(VERSION).tar.gz

# The paths go by the environment, where no character in them is special.
export PREFIX DESTDIR
INSTALLER = BUILD='$(BUILD)' VERSION='$(VERSION)' SONAME='$(SONAME)' \
  LIBDIR=$(call quoted,$(LIBDIR)) LUA_LIBS=$(call quoted,$(LUA_LIBS)) \
  OTHER_LIBS=$(call quoted,$(MW_LIBS)) sh src/tools/install.sh

.PHONY: install uninstall dist

# `make install` as root then has nothing left to build.
all: $(PUBLIC_LIBRARY)

$(PUBLIC_LIBRARY): $(WHOLE)/moonwarp.o
	$(SAY)
	$(Q)rm -f $@ && $(AR) rcs $@ $<

install: all $(wildcard $(MPI_MODULE))
	@$(INSTALLER) install

uninstall:
	@$(INSTALLER) uninstall

# The files that git tracks; in an unpacked tarball, all but the build.
dist:
	@mkdir -p $(BUILD)
	$(Q)if [ -e .git ]; then git ls-files -z; \
	  else find . -path ./build -prune -o -type f -printf '%P\0'; fi > $(BUILD)/dist.list
	$(Q)LC_ALL=C sort -z $(BUILD)/dist.list | tar --null -T - --owner=0 --group=0 --numeric-owner \
	  --transform 's|^|moonwarp-$(VERSION)/|' -czf $(TARBALL)
	@echo $(TARBALL)
