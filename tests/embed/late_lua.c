// late_lua LIBRARY OTHER: a host that loads Moonwarp, and only then a plug-in with another Lua.
#include <dlfcn.h>
#include <moonwarp.h>
#include <string.h>

#define IMPORT(library, name) ((__typeof__(name) *)dlsym(library, #name))

int main(int count, char **words) {
  static const char script[] = "io.write(_VERSION, ' ', #require 'moonwarp'.zeros('u8', 3))";
  void *library = count == 3 ? dlopen(words[1], RTLD_LAZY) : NULL;
  mw_state *state;
  if (!library || !dlopen(words[2], RTLD_LAZY | RTLD_GLOBAL) || IMPORT(library, mw_open)(0, &state))
    return 1;
  mw_status status = IMPORT(library, mw_load)(state, "script", script, strlen(script));
  IMPORT(library, mw_close)(state);
  return status != MW_OK;
}
