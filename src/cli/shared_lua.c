// Sends every lua_resume through interrupt.c where Lua is a shared library, whose calls the linker
// cannot wrap. The command's own definition comes first, even for the calls inside that library.
#include <dlfcn.h>
#include <lua.h>

typedef int resume_function(lua_State *L, lua_State *from, int arg_count, int *result_count);

resume_function __wrap_lua_resume, __real_lua_resume;
static resume_function *library_resume;

__attribute__((constructor)) static void find_library_resume(void) {
  library_resume = (resume_function *)dlsym(RTLD_NEXT, "lua_resume");
}

int __real_lua_resume(lua_State *L, lua_State *from, int arg_count, int *result_count) {
  return library_resume(L, from, arg_count, result_count);
}

__attribute__((visibility("default"))) int lua_resume(lua_State *L, lua_State *from, int arg_count,
                                                      int *result_count) {
  return __wrap_lua_resume(L, from, arg_count, result_count);
}
