// Allocations fail in turn on the devices that need no CUDA.
#include "harden/failures.h"
#include "harden/heap.h"

int main(void) {
  static const failure ours = {"allocation", heap_fail_at, {"memory"}, 60};
  static const failure luas = {"Lua allocation", heap_fail_lua_at, {"memory", LUA_STACK_WORDS}, 25};
  fail_in_turn("cpu", &ours);
  fail_in_turn("cpu", &luas);
  fail_in_turn("lua", &ours);
  return fail_in_turn("lua", &luas) > 0;
}
