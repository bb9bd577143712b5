// other_lua CODE LIBRARY...: loads each Lua's library, globally if "+" is in front of its name, and
// runs the code in the last. With no library it uses the Lua 5.4 that is compiled into it.
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>

#define CHOOSE(name) (library ? (__typeof__(name) *)dlsym(library, #name) : (name))

int main(int count, char **words) {
  void *library = NULL;
  for (int i = 2; i < count; i++) {
    int is_global = words[i][0] == '+';
    library = dlopen(words[i] + is_global, RTLD_NOW | (is_global ? RTLD_GLOBAL : RTLD_DEEPBIND));
    if (!library) return 2;
  }
  lua_State *L = CHOOSE(luaL_newstate)();
  CHOOSE(luaL_openlibs)(L);
  if (CHOOSE(luaL_loadstring)(L, words[1]) != 0) return 1;
  void (*call_51)(lua_State *, int, int) = library ? dlsym(library, "lua_call") : NULL;
  if (call_51)
    call_51(L, 0, 0);
  else
    CHOOSE(lua_callk)(L, 0, 0, 0, NULL);
  CHOOSE(lua_close)(L);
  return 0;
}
