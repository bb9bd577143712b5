// Moonwarp's C API.
#ifndef MOONWARP_H
#define MOONWARP_H

#define MW_VERSION "0.1.0"

#define MW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

// Opens the `moonwarp` module in a Lua 5.4 state, as any `luaopen_` function does.
MW_API int luaopen_moonwarp(struct lua_State *L);

// The devices of one Lua state. It lasts until that state closes.
typedef struct mw_runtime mw_runtime;

// NULL before luaopen_moonwarp.
MW_API mw_runtime *mw_runtime_of(struct lua_State *L);

// Makes running and later kernels stop with an error, until mw_resume. Any thread or signal
// handler may call it.
MW_API void mw_interrupt(mw_runtime *runtime);
MW_API void mw_resume(mw_runtime *runtime);

// A lua_CFunction that waits for every device in use, and raises the first fault.
MW_API int mw_wait(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
