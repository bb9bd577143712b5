// Allocations and driver calls fail in turn on the devices that run NVRTC's code.
#include "embed/host.h"
#include "harden/failures.h"
#include "harden/heap.h"

int main(void) {
  static const failure ours = {"allocation", heap_fail_at, {"memory"}, 30};
  static const failure luas = {"Lua allocation", heap_fail_lua_at, {"memory", LUA_STACK_WORDS}, 10};
  failure calls = {"driver call", NULL, {"CUDA_ERROR_UNKNOWN", "cublas"}, 30};
  need_standin();
  need_cuda();
  import(&calls.fail_at, "standin_fail_at");
  fail_in_turn("sim", &ours);
  fail_in_turn("sim", &luas);
  fail_in_turn("cuda", &ours);
  fail_in_turn("cuda", &luas);
  return fail_in_turn("cuda", &calls) > 0;
}
