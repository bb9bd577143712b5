// The compiler's entry points.
#include "compiler/compiler.h"

bool compiler_compile(lua_State *L, int index, const compiler_request *request,
                      abi_program **program, base_error *error) {
  (void)L, (void)index, (void)request, (void)program;
  return base_fail(error, BASE_UNAVAILABLE, "the compiler has no front end");
}

const char *compiler_captures_fetch(lua_State *L, int index, compiler_inspector inspect) {
  (void)L, (void)index, (void)inspect;
  return "?";
}
