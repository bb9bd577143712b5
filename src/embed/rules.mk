# The one object from which the installed libraries are made: the library, a copy of Lua 5.4 under
# other names, and own_lua.c, which chooses between that and the process's. Only the public names
# stay global, so that no other can clash with a host's.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
NM ?= $(shell $(CC) -print-prog-name=nm)
WHOLE := $(BUILD)/whole
OPTIONAL_SOURCES += src/embed/own_lua.c src/embed/second_lua.c

# With no static Lua that a library can hold, the copy is made at run time from the shared one.
OWN_LUA := $(if $(HAS_MOVABLE_LUA),$(WHOLE)/lua.o,$(BUILD)/obj/src/embed/second_lua.o)
$(BUILD)/obj/src/embed/own_lua.o: MW_CPPFLAGS += $(if $(HAS_MOVABLE_LUA),-DHAS_MOVABLE_LUA)

# The Makefile adds its objects.
$(WHOLE)/library.o: $(BUILD)/gen/LIB_SOURCES.list
	$(SAY)
	$(Q)$(CC) -r -nostdlib $(LIB_OBJECTS) -o $@

# The functions of Lua's that the library calls.
$(BUILD)/gen/embed/lua_calls.def: $(WHOLE)/library.o
	$(SAY)
	$(Q)$(NM) -u $< | sed -n 's/^ *U \(lua[A-Za-z]*_[a-z0-9_]*\)$$/LUA(\1)/p' > $@

$(WHOLE)/calls_chosen.o: $(WHOLE)/library.o $(BUILD)/gen/embed/lua_calls.def
	$(SAY)
	$(Q)sed 's/LUA(\(.*\))/\1 chosen_\1/' $(word 2,$^) > $@.names
	$(Q)$(OBJCOPY) --redefine-syms=$@.names $< $@

# The rest of LDFLAGS is for final links: --gc-sections, for one, would leave nothing.
LUA_FOLDERS = $(filter -L%,$(LDFLAGS))
$(WHOLE)/lua.o: src/embed/rules.mk
	$(SAY)
	$(Q)$(CC) -r -nostdlib -u luaL_openlibs $(LUA_FOLDERS) $(LUA_STATIC_LIBS) -o $@
	$(Q)($(NM) -g --defined-only $@ | sed 's/.* //'; printf '%s\n' stdin stdout stderr) | \
	  sed 's/.*/& own_&/' > $@.names
	$(Q)$(OBJCOPY) --redefine-syms=$@.names $@

$(BUILD)/obj/src/embed/own_lua.o: $(BUILD)/gen/embed/lua_calls.def

$(WHOLE)/moonwarp.o: $(WHOLE)/calls_chosen.o $(OWN_LUA) $(BUILD)/obj/src/embed/own_lua.o
	$(SAY)
	$(Q)$(CC) -r -nostdlib $^ -o $@
	$(Q)$(OBJCOPY) --localize-hidden --wildcard --localize-symbol='own_*' $@

# The Lua module is the library behind the entry points of module.c, which says why.
MODULE_OBJECTS := $(WHOLE)/calls_weak.o $(BUILD)/obj/src/embed/module.o
CHECKED_ENTRIES := luaopen_moonwarp luaopen_moonwarp_kernels luaopen_moonwarp_mpi mw_open
OPTIONAL_SOURCES += src/embed/module.c

$(WHOLE)/calls_weak.o: $(WHOLE)/library.o $(BUILD)/gen/embed/lua_calls.def
	$(SAY)
	$(Q)sed 's/LUA(\(.*\))/\1/' $(word 2,$^) > $@.names
	$(Q)$(OBJCOPY) --weaken-symbols=$@.names \
	  $(foreach name,$(CHECKED_ENTRIES),--redefine-sym $(name)=unchecked_$(name)) $< $@

$(addsuffix src/embed/module.c,lint-tidy/ lint-warnings/) $(BUILD)/obj/src/embed/module.o: \
  $(BUILD)/gen/embed/lua_calls.def
lint-tidy/src/embed/own_lua.c lint-warnings/src/embed/own_lua.c: $(BUILD)/gen/embed/lua_calls.def
