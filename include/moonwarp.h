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

#ifdef __cplusplus
}
#endif

#endif
