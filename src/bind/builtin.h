// The Lua modules under lua/ and kernels/, which are built into the library.
#ifndef BIND_BUILTIN_H
#define BIND_BUILTIN_H

#include <lua.h>

// Enters each module in package.preload. None is parsed until it is required, and none twice.
void bind_builtin_open(lua_State *L);

// Pushes the built-in module `name`, loading it the first time, whatever a script has done to
// `require`. It may raise.
void bind_builtin_require(lua_State *L, const char *name);
// The `require` of the built-in modules.
int bind_builtin_require_any(lua_State *L);

// Pushes the globals that they have, making them the first time. It may raise.
void bind_builtin_push_globals(lua_State *L);

#endif
