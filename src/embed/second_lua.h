// A copy of Lua 5.4's shared library that no other Lua in the process can disturb.
#ifndef EMBED_SECOND_LUA_H
#define EMBED_SECOND_LUA_H

// Returns a handle for dlsym, or NULL. `path` is the library's file.
void *embed_load_second_lua(const char *path);

#endif
