# The command carries its own Lua if it can, which starts and runs faster than the shared library.
# Either way, interrupt.c must see each lua_resume, for Ctrl-C inside coroutines.
CLI_SOURCES := $(wildcard src/cli/*.c)
OPTIONAL_SOURCES += $(CLI_SOURCES)
ifdef HAS_STATIC_LUA
CLI_SOURCES := $(filter-out src/cli/shared_lua.c,$(CLI_SOURCES))
CLI_LUA_LIBS = -Wl,--wrap=lua_resume $(LUA_STATIC_LIBS)
else
CLI_LUA_LIBS = $(or $(LUA_STATIC_LIBS),$(LUA_LIBS))
endif
