// An intrinsic means what its row says, whatever its name, its place and its text in the manual.
#include "compiler/compiler.h"
#include "cuda/check.h"

#include <ctype.h>
#include <lauxlib.h>

static compiler_object inspect(lua_State *L, int index) {
  return (compiler_object){.kind = COMPILER_INTRINSIC, .intrinsic = lua_touserdata(L, index)};
}

// Compiles `body` as a kernel of one f32 buffer `x`, in which `it` is the intrinsic.
static abi_program *compile(compiler_intrinsic row, const char *body, base_error *error) {
  lua_State *L = luaL_newstate();
  const char *text = lua_pushfstring(L, "local it = ...\nreturn function(x)\n%s\nend", body);
  NEED(luaL_loadbuffer(L, text, strlen(text), "=kernel") == LUA_OK);
  *(compiler_intrinsic *)lua_newuserdatauv(L, sizeof row, 0) = row;
  lua_call(L, 1, 1);
  compiler_arg buffer = {COMPILER_BUFFER, BASE_F32, 1, ABI_DENSE, .compound = NULL};
  compiler_request request = {
      .target = COMPILER_CUDA, .arg_count = 1, .args = &buffer, .inspect = inspect};
  abi_program *program = NULL;
  compiler_compile(L, -1, &request, &program, error);
  lua_close(L);
  return program;
}

static bool writes(compiler_intrinsic row, const char *body, const char *code, unsigned flags) {
  base_error error;
  abi_program *program = compile(row, body, &error);
  bool found = program && strstr(program->source, code) && program->flags == flags;
  if (!found) puts(program ? program->source : error.message);
  abi_program_free(program);
  return found;
}

// None of these rows is in the table, and each has the name and manual text of another kind.
static void new_rows_work(void) {
  compiler_intrinsic row = *compiler_find_intrinsic("clz64");
  row.lowering = LOWER_MATH;
  row.math = IR_MATH_asin;
  CHECK(writes(row, "x[0] = it(x[1])", "asinf(x[1", 0));
  row.math = IR_MATH_atan2;
  row.least_args = row.most_args = 2;
  CHECK(writes(row, "x[0] = it(x[1], x[2])", "atan2f(x[1", 0));

  row = *compiler_find_intrinsic("sqrt");
  row.lowering = LOWER_QUERY;
  row.op = IR_GRID_DIM;
  row.axis = 2;
  CHECK(writes(row, "x[0] = it()", "gridDim.z", 0));

  row = *compiler_find_intrinsic("u8");
  row.lowering = LOWER_SYNC;
  row.op = IR_FENCE;
  row.least_args = row.most_args = 0;
  row.builtin = "__new_fence";
  row.needs = ABI_USES_CLUSTER;
  CHECK(writes(row, "it()", "__new_fence();", ABI_USES_CLUSTER));

  base_error error;
  CHECK(!compile(row, "it(1)", &error) && strstr(error.message, "too many arguments"));
  CHECK(error.status == BASE_COMPILE);
  CHECK(strcmp(error.place.file, "kernel") == 0 && error.place.line == 3);
}

static int count_names(const char *text, size_t length) {
  int count = 0;
  for (size_t i = 0; i < length; i++)
    count += isalpha(text[i]) && (!i || text[i - 1] == ' ' || text[i - 1] == '[');
  return count;
}

static bool agrees_with_itself(const compiler_intrinsic *row) {
  const char *params = row->manual.params;
  int most = strstr(params, "...") ? COMPILER_ANY_COUNT : count_names(params, strlen(params));
  bool ok = CHECK(row->least_args == count_names(params, strcspn(params, "[")));
  ok &= CHECK(row->most_args == most);
  ok &= CHECK(row->lowering != LOWER_MATH || row->least_args == ir_maths[row->math].operands);
  return CHECK(compiler_find_intrinsic(row->name) == row) && ok;
}

int main(void) {
  new_rows_work();
  for (int i = 0; i < compiler_intrinsic_count; i++)
    if (!agrees_with_itself(&compiler_intrinsics[i]))
      printf("  in the row for %s\n", compiler_intrinsics[i].name);
  return failures > 0;
}
