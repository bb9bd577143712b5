// What the REPL, which is written in Lua, needs from C.
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <lua.h>

// Pushes the table that lua/moonwarp/cli/repl.lua describes as `moonwarp.Terminal`.
void cli_terminal_push(lua_State *L);

#endif
