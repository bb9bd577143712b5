// Thread contexts, as the intrinsics and the `lua` device's Lua half reach them.
#ifndef BIND_THREAD_H
#define BIND_THREAD_H

#include "bind/bind.h"

// Pushes the context of the running coroutine, or raises that `intrinsic` needs one.
void bind_push_context(lua_State *L, const char *intrinsic);

// Takes the stopped coroutine at 1, its error at 2 and words to end with at 3. Returns the fault as
// a compiled kernel would word it, with its file and line.
int bind_describe_fault(lua_State *L);

#endif
