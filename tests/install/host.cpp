// A C++ host of the installed library. It has a name that the library uses inside, too.
#include <moonwarp.h>

#include <cstdio>
#include <memory>
#include <vector>

extern "C" int base_fail() { return 0; }

int main(int, char **argv) {
  std::vector<float> x{1, 2, 3}, y(3);
  mw_state *opened;
  if (mw_open(MW_RESTRICTED, &opened) != MW_OK) return 1;
  std::unique_ptr<mw_state, decltype(&mw_close)> state(opened, mw_close);
  mw_value args[2] = {};
  bool ok = mw_load_file(opened, argv[1]) == MW_OK;
  for (int i = 0; i < 2; i++) {
    mw_array array = {};
    array.data = (i ? y : x).data();
    array.type = "f32";
    array.rank = 1;
    array.shape[0] = 3;
    args[i].kind = MW_BUFFER;
    ok = ok && mw_buffer_lend(opened, &array, nullptr, nullptr, &args[i].buffer) == MW_OK;
  }
  ok = ok && mw_call(opened, "saxpy", args, 2, nullptr, 0) == MW_OK && mw_sync(opened) == MW_OK;
  std::printf("%g %s\n", y[2], ok ? mw_version() : mw_message(opened));
  for (mw_value &arg : args) mw_buffer_drop(arg.buffer);
  return base_fail();
}
