# The one object from which the installed libraries are made: the library, a copy of Lua 5.4 under
# other names, and own_lua.c, which chooses between that and the process's. Only the public names
# stay global, so that no other can clash with a host's.
OBJCOPY ?= objcopy
NM ?= nm
WHOLE := $(BUILD)/whole
OPTIONAL_SOURCES += src/embed/own_lua.c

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

$(WHOLE)/lua.o: src/embed/rules.mk
	$(SAY)
	$(Q)$(CC) -r -nostdlib $(LDFLAGS) $(LUA_STATIC_LIBS) -o $@
	$(Q)($(NM) -g --defined-only $@ | sed 's/.* //'; printf '%s\n' stdin stdout stderr) | \
	  sed 's/.*/& own_&/' > $@.names
	$(Q)$(OBJCOPY) --redefine-syms=$@.names $@

$(BUILD)/obj/src/embed/own_lua.o: $(BUILD)/gen/embed/lua_calls.def

$(WHOLE)/moonwarp.o: $(WHOLE)/calls_chosen.o $(WHOLE)/lua.o $(BUILD)/obj/src/embed/own_lua.o
	$(SAY)
	$(Q)$(CC) -r -nostdlib $^ -o $@
	$(Q)$(OBJCOPY) --localize-hidden --wildcard --localize-symbol='own_*' $@

lint-tidy/src/embed/own_lua.c lint-warnings/src/embed/own_lua.c: $(BUILD)/gen/embed/lua_calls.def
