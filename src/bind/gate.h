// The gate through which every exported function and method is called. It refuses arguments that
// the function would not look at, refuses a call that the C stack has no room for, and sets aside a
// float mode or a locale of the host's. So no function has to think of those.
#ifndef BIND_GATE_H
#define BIND_GATE_H

#include <lauxlib.h>
#include <stdbool.h>

// Sets C functions behind gates in the table on top of the stack, with the state as upvalue 1.
// `owner` is how their names start in exports.def, such as "mw." or "buffer:".
void bind_gate_functions(lua_State *L, const char *owner, const luaL_Reg *functions);
// Sets `name` there to a gate that calls `field` of a built-in module, loading it at first use.
void bind_gate_forward(lua_State *L, const char *owner, const char *name, const char *module,
                       const char *field);
// If the value on top of the stack is a gate before a Lua function, replaces it with that function.
void bind_gate_unwrap(lua_State *L);

// For a C function that has no gate, as it must be quick when it does little. If this is false, it
// returns bind_call_again(L), which makes the same call as a gate would.
bool bind_can_run(void);
int bind_call_again(lua_State *L);

#endif
