// Host memory goes both ways with no copy: lent, as DLPack tensors, and in a host's own Lua.
#include "embed/host.h"

#include <dlpack/dlpack.h>
#include <lauxlib.h>
#include <lualib.h>

#define SCRIPT                                                                                     \
  "local add = mw.kernel(function(x, n) x[mw.global_x()] = x[mw.global_x()] + n end)\n"            \
  "function bump(x, n) add:launch({grid = 1, block = 6}, x:reshape(6), n) return x end\n"          \
  "function keep(x) kept = x end function first() return kept[0][0] end\n"                         \
  "function forget() kept, plan = nil collectgarbage() end function free(x) x:free() end\n"        \
  "function record(x) plan = mw.plan(function() bump(x, 1) end) end\n"                             \
  "function replay() plan:run() end\n"                                                             \
  "function make() return mw.buffer('i32', {{1, 2, 3}, {4, 5, 6}}) end\n"                          \
  "function row(x) return x[1] end function spell(x) return x.dtype .. #x.shape .. #x end"

static mw_status call(mw_state *state, const char *function, mw_buffer *buffer) {
  return mw_call(state, function, (mw_value[]){buffer_value(buffer), integer(10)}, 2, NULL, 0);
}

static void count_release(void *count) { ++*(int *)count; }

static mw_buffer *lend(mw_state *state, int32_t *data, int *releases) {
  mw_buffer *buffer;
  mw_array array = {.data = data, .type = "i32", .rank = 2, .shape = {2, 3}};
  NEED(OK(state, mw_buffer_lend(state, &array, count_release, releases, &buffer)));
  return buffer;
}

static void lending(const char *device) {
  int32_t data[6] = {1, 2, 3, 4, 5, 6};
  int releases = 0;
  mw_state *state = open_with(device, SCRIPT);
  mw_buffer *buffer = lend(state, data, &releases);
  CHECK(OK(state, call(state, "bump", buffer)) && OK(state, mw_buffer_wait(buffer, true)));
  CHECK(data[0] == 11 && data[5] == 16);
  data[0] = 99;
  CHECK(OK(state, call(state, "keep", buffer)) && ask(state, "first") == 99);

  mw_value row = buffer_value(buffer);
  mw_array array;
  OK(state, mw_call(state, "row", &row, 1, &row, 1));
  OK(state, mw_buffer_describe(row.buffer, &array));
  CHECK(array.data == data + 3 && array.host == data + 3 && array.bytes == 12 && array.rank == 1);
  CHECK(array.shape[0] == 3 && !strcmp(array.type, "i32") && strstr(array.device, device));
  mw_buffer_drop(row.buffer);
  mw_buffer_drop(buffer);
  CHECK(ask(state, "first") == 99 && releases == 0);
  CHECK(OK(state, mw_call(state, "forget", NULL, 0, NULL, 0)) && releases == 1);

  // The host takes its memory back from a script that still has it.
  buffer = lend(state, data, &releases);
  OK(state, call(state, "keep", buffer));
  mw_buffer_free(buffer);
  CHECK(releases == 2);
  FAILS(state, mw_call(state, "first", NULL, 0, NULL, 0), MW_ERROR, "has been freed");

  buffer = lend(state, data, &releases);
  OK(state, call(state, "record", buffer));
  mw_buffer_free(buffer);
  CHECK(OK(state, mw_call(state, "replay", NULL, 0, NULL, 0)) && data[0] == 100 && releases == 2);

  buffer = lend(state, data, &releases);
  OK(state, call(state, "free", buffer));
  FAILS(state, call(state, "bump", buffer), MW_INVALID, "has been freed");
  mw_close(state);
  CHECK(releases == 3);
  FAILS(state, mw_buffer_wait(buffer, false), MW_INVALID, "the state is closed");
  mw_buffer_drop(buffer);
  CHECK(releases == 4);
}

static void refusals(void) {
  int32_t data[6] = {0};
  int releases = 0;
  mw_state *state = open_with("cpu", SCRIPT), *other = open_with("cpu", SCRIPT);
  const struct {
    mw_array array;
    const char *words;
  } wrong[] = {
      {{.data = data, .type = "float", .rank = 1}, "unknown element type 'float'"},
      {{.data = data, .rank = 1}, "unknown element type"},
      {{.data = data, .type = "i32"}, "from 1 to 4 axes, not 0"},
      {{.data = data, .type = "i32", .rank = 5}, "not 5"},
      {{.data = data, .type = "i32", .rank = 1, .shape = {-1}}, "negative"},
      {{.data = data, .type = "i32", .rank = 2, .shape = {INT64_MAX, 2}}, "too large"},
      {{.data = (char *)data + 1, .type = "i32", .rank = 1, .shape = {1}}, "multiple of 4"},
      {{.type = "i32", .rank = 1, .shape = {1}}, "not 0"},
      {{.data = data, .device = "tpu", .type = "i32", .rank = 1}, "unknown device"},
  };
  mw_buffer *buffer;
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
    FAILS(state, mw_buffer_lend(state, &wrong[i].array, count_release, &releases, &buffer),
          MW_INVALID, wrong[i].words);
  FAILS(state, mw_buffer_new(state, NULL, &buffer), MW_INVALID, "needs an array");
  CHECK(!buffer && releases == 0);

  mw_array array = {.type = "i32", .rank = 1, .shape = {6}};
  NEED(OK(state, mw_buffer_new(state, &array, &buffer)));
  FAILS(other, call(other, "bump", buffer), MW_INVALID, "argument 1 is another state's buffer");
  FAILS(state, call(state, "bump", NULL), MW_INVALID, "NULL buffer");
  FAILS(state, mw_buffer_read(buffer, 21, data, 4), MW_INVALID, "4 bytes at offset 21");
  FAILS(state, mw_buffer_write(buffer, 8, data, UINT64_MAX), MW_INVALID, "out of bounds");
  FAILS(state, mw_buffer_read(buffer, 0, NULL, 4), MW_INVALID, "NULL");
  OK(state, mw_set_limits(state, 0, 40, 0));
  mw_buffer *second;
  FAILS(state, mw_buffer_new(state, &array, &second), MW_NO_MEMORY, "limit of 40");
  mw_buffer_drop(buffer);
  OK(state, mw_buffer_new(state, &array, &second));
  mw_buffer_drop(second);
  mw_close(other);
  mw_close(state);
}

static void delete_tensor(DLManagedTensor *tensor) { count_release(tensor->manager_ctx); }

static void importing(void) {
  int32_t data[7] = {0};
  int deletions = 0;
  int64_t shape[] = {2, 1, 3}, strides[] = {3, 77, 1};
  const DLManagedTensor good = {
      {data, {kDLCPU, 0}, 3, {kDLInt, 32, 1}, shape, strides, 4}, &deletions, delete_tensor};
  mw_state *state = open_with("cpu", SCRIPT);
  mw_buffer *buffer;
  DLManagedTensor tensor = good;
  NEED(OK(state, mw_buffer_from_dlpack(state, &tensor, &buffer)));
  CHECK(OK(state, call(state, "bump", buffer)) && data[0] == 0 && data[1] == 10 && data[6] == 10);
  mw_buffer_free(buffer);
  CHECK(deletions == 1);

  tensor.dl_tensor.ndim = 0;
  tensor.dl_tensor.dtype = (DLDataType){kDLBfloat, 16, 1};
  tensor.deleter = NULL;
  mw_value value = {.kind = MW_BUFFER};
  NEED(OK(state, mw_buffer_from_dlpack(state, &tensor, &buffer)));
  value.buffer = buffer;
  CHECK(OK(state, mw_call(state, "spell", &value, 1, &value, 1)) &&
        !strcmp(value.string, "bf1611"));
  mw_buffer_free(buffer);

  static const char *const words[] = {"not row-major",  "code 5", "2 lanes",
                                      "device type 13", "has 5",  "no shape"};
  DLManagedTensor wrong[] = {good, good, good, good, good, good};
  wrong[0].dl_tensor.strides = (int64_t[]){1, 1, 2};
  wrong[1].dl_tensor.dtype.code = kDLComplex;
  wrong[2].dl_tensor.dtype.lanes = 2;
  wrong[3].dl_tensor.device.device_type = kDLCUDAManaged;
  wrong[4].dl_tensor.ndim = 5;
  wrong[5].dl_tensor.shape = NULL;
  for (int i = 0; i < 6; i++)
    FAILS(state, mw_buffer_from_dlpack(state, &wrong[i], &buffer), MW_INVALID, words[i]);
  mw_close(state);
  CHECK(deletions == 1);
}

static DLManagedTensor *export_new(mw_state *state) {
  mw_value made;
  DLManagedTensor *tensor;
  NEED(OK(state, mw_call(state, "make", NULL, 0, &made, 1)));
  NEED(OK(state, mw_buffer_to_dlpack(made.buffer, &tensor)));
  mw_buffer_drop(made.buffer);
  return tensor;
}

static void exporting(void) {
  mw_state *state = open_with("cpu", SCRIPT), *other = open_with("cpu", SCRIPT);
  DLManagedTensor *managed = export_new(state);
  const DLTensor *tensor = &managed->dl_tensor;
  CHECK(tensor->device.device_type == kDLCPU && tensor->ndim == 2 && tensor->byte_offset == 0);
  CHECK(tensor->dtype.code == kDLInt && tensor->dtype.bits == 32 && tensor->dtype.lanes == 1);
  CHECK(tensor->shape[0] == 2 && tensor->shape[1] == 3);
  CHECK(tensor->strides[0] == 3 && tensor->strides[1] == 1);

  // A tensor goes back to its own state, and another to a state that outlives its own.
  mw_buffer *home, *away;
  NEED(OK(state, mw_buffer_from_dlpack(state, export_new(state), &home)));
  OK(state, call(state, "keep", home));
  mw_buffer_drop(home);
  NEED(OK(other, mw_buffer_from_dlpack(other, managed, &away)));
  mw_close(state);
  CHECK(OK(other, call(other, "bump", away)) && ((const int32_t *)tensor->data)[5] == 16);
  mw_buffer_drop(away);
  mw_close(other);
}

static void own_lua(void) {
  lua_State *L = luaL_newstate();
  NEED(L);
  luaL_openlibs(L);
  CHECK(!mw_state_of(L) && mw_push(L, &(mw_value){.kind = MW_NIL}) == MW_INVALID);
  luaL_requiref(L, "mw", luaopen_moonwarp, true);
  mw_state *state = mw_state_of(L);
  NEED(state && mw_lua(state) == L && mw_state_of(lua_newthread(L)) == state);
  NEED(OK(state, mw_use(state, "cpu")) && !luaL_dostring(L, SCRIPT));
  FAILS(state, mw_set_limits(state, 0, 0, 1), MW_INVALID, "only a state from mw_open");
  mw_close(state);

  int32_t data[6] = {0};
  int releases = 0;
  mw_value value = buffer_value(lend(state, data, &releases)), back;
  lua_settop(L, 0);
  lua_getglobal(L, "bump");
  OK(state, mw_push(L, &value));
  lua_pushinteger(L, 7);
  CHECK(lua_pcall(L, 2, 1, 0) == LUA_OK && data[5] == 7);
  NEED(OK(state, mw_get(L, -1, &back)) && back.kind == MW_BUFFER && lua_gettop(L) == 1);
  lua_newtable(L);
  FAILS(state, mw_get(L, 2, &(mw_value){.kind = MW_NIL}), MW_ERROR, "value 2 is a table");
  FAILS(state, mw_push(L, &(mw_value){.kind = MW_BUFFER}), MW_INVALID, "NULL buffer");
  CHECK(lua_gettop(L) == 2);

  // With no further call, a collection is enough to free what a deleted tensor held.
  DLManagedTensor *tensor;
  NEED(OK(state, mw_buffer_to_dlpack(back.buffer, &tensor)));
  mw_buffer_drop(back.buffer);
  mw_buffer_drop(value.buffer);
  lua_settop(L, 0);
  lua_gc(L, LUA_GCCOLLECT);
  tensor->deleter(tensor);
  CHECK(releases == 0);
  lua_gc(L, LUA_GCCOLLECT);
  CHECK(releases == 1);

  tensor = export_new(state);
  lua_close(L);
  CHECK(((const int32_t *)tensor->dl_tensor.data)[5] == 6);
  tensor->deleter(tensor);
}

int main(void) {
  lending("cpu");
  lending("lua");
  refusals();
  importing();
  exporting();
  own_lua();
  return failures > 0;
}
