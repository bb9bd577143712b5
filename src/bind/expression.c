// The operators on buffers. Each checks its operands at once, and gives a pending result.
#include "bind/buffer.h"

#include "bind/builtin.h"
#include "bind/pack.h"
#include "bind/struct.h"

static int refuse_operand(lua_State *L, fusion_op op, int index) {
  return bind_error(L, "%s takes buffers and numbers, got %s%s", fusion_operators[op].spelling,
                    bind_push_found(L, index),
                    lua_istable(L, index) ? "; make a buffer of it with mw.buffer" : "");
}

// For operands of which one cannot be read. Arithmetic on vectors is done in Lua, on their numbers.
static int operate_on_others(lua_State *L, bind_state *state, fusion_op op, int count) {
  bool is_linear = op == FUSION_add || op == FUSION_sub || op == FUSION_mul || op == FUSION_div ||
                   op == FUSION_unm;
  for (int index = 1; index <= count; index++) {
    const rt_view *view = bind_test_buffer(L, index);
    if (!view || !view->compound) continue;
    if (!is_linear || !view->compound->class_name)
      bind_refuse_compound(L, view, fusion_operators[op].spelling);
    bind_builtin_require(L, "moonwarp.array.vectors");
    lua_getfield(L, -1, "operate");
    lua_pushstring(L, fusion_operators[op].name);
    for (int i = 1; i <= count; i++) lua_pushvalue(L, i);
    bind_before_library(L, 1 + count);
    lua_call(L, 1 + count, 1);
    return 1;
  }
  int index = 1;
  for (fusion_operand unused; index < count && bind_read_operand(L, state, index, &unused);)
    index++;
  return refuse_operand(L, op, index);
}

// Reads the operands from 1 on, and returns their device; or NULL if one cannot be read.
static rt_device *read_operands(lua_State *L, bind_state *state, fusion_op op,
                                fusion_operand *operands, int count) {
  for (int i = 0; i < count; i++)
    if (!bind_read_operand(L, state, i + 1, &operands[i])) return NULL;
  rt_device *device = bind_common_device(L, operands, count, NULL);
  if (!device) bind_error(L, "%s takes at least one buffer", fusion_operators[op].spelling);
  return device;
}

// The divisor is at 2. While a plan is recorded a buffer cannot be read, and the kernel faults.
static void check_divisor(lua_State *L, const bind_state *state, fusion_op op,
                          const fusion_operand *divisor) {
  bool has_zero = !divisor->view && !divisor->number.param && !divisor->number.arg.integer;
  if (divisor->view && !rt_plan_is_recording(state->context)) {
    bind_builtin_require(L, "moonwarp.array.reduce");
    lua_getfield(L, -1, "all");
    lua_pushvalue(L, 2);
    bind_before_library(L, 1);
    lua_call(L, 1, 1);
    has_zero = !lua_toboolean(L, -1);
    lua_pop(L, 2);
  }
  if (has_zero) bind_error(L, "attempt to perform 'n%s0'", op == FUSION_idiv ? "//" : "%%");
}

// Whether the inputs are sure to stay as they are until the result is settled, and it can be
// computed then.
static bool can_wait(const bind_state *state, const fusion_operand *operands, int count,
                     const rt_device *device) {
  for (const fusion_operand *each = operands; each < operands + count; each++)
    if (each->view && !each->recipe && !rt_memory_is_private(each->view->memory)) return false;
  return device == state->device || !rt_plan_is_recording(state->context);
}

// Pushes the result of an operator whose operands are from 1 on. `type` is for FUSION_astype.
static int operate(lua_State *L, bind_state *state, fusion_op op, base_dtype type) {
  int count = fusion_operators[op].operands;
  bool may_divide_by_zero = op == FUSION_idiv || op == FUSION_mod;
  bind_charge(L, state, 0); // for the recipes of earlier results
  bind_buffer *result = bind_push_blank(L, state);
  for (;;) { // whatever may run Lua code is followed by a fresh start
    fusion_operand operands[FUSION_MAX_OPERANDS];
    rt_device *device = read_operands(L, state, op, operands, count);
    if (!device) return operate_on_others(L, state, op, count);
    fusion_draft draft;
    fusion_start(&draft);
    base_error error;
    bool is_sound = op == FUSION_astype ? fusion_add_cast(&draft, operands, type, &error)
                                        : fusion_add_operation(&draft, op, operands, &type, &error);
    if (!is_sound || !fusion_broadcast(operands, count, type, &result->view, &error))
      return bind_raise(L, &error);
    if (may_divide_by_zero && base_dtypes[type].is_integer && result->view.bytes) {
      may_divide_by_zero = false;
      check_divisor(L, state, op, &operands[1]);
    } else if (!bind_cut_chain(L, state, &draft, operands, count)) {
      bind_defer(L, state, result, &draft.recipe, device, operands, count);
      if (!can_wait(state, operands, count, device)) bind_compute_or_abandon(L, result);
      return 1;
    }
  }
}

// Stores the result at 2 in the buffer at 1, by the rules of moonwarp.kernels.options.
static int store_in_out(lua_State *L, bind_state *state) {
  const bind_buffer *out = lua_touserdata(L, 1), *result = lua_touserdata(L, 2);
  const rt_device *device = bind_check_usable(L, result), *own = bind_check_usable(L, out);
  if (own != device)
    bind_error(L, "the option 'out' is on %s, but the result is on %s", rt_device_name(own),
               rt_device_name(device));
  bind_refuse_compound(L, &out->view, "the option 'out'");
  base_dtype type = out->view.dtype;
  if (type != result->view.dtype && fusion_kind(type) >= fusion_kind(result->view.dtype)) {
    lua_rotate(L, 1, 1);
    operate(L, state, FUSION_astype, type);
    lua_remove(L, 1);
  }
  return bind_buffer_copy(L);
}

// As operate, for a call that may have a table of options after its `count` arguments.
static int operate_with_options(lua_State *L, fusion_op op, base_dtype type, int count) {
  static const char *const keys[] = {"out", NULL};
  bind_state *state = bind_get_state(L);
  bool has_out = !lua_isnoneornil(L, count + 1);
  if (has_out) {
    bind_check_keys(L, count + 1, "option", keys);
    has_out = lua_getfield(L, count + 1, "out") != LUA_TNIL;
    if (has_out && !bind_test_buffer(L, -1))
      bind_error(L, "the option 'out' must be a buffer, got %s", bind_push_found(L, -1));
  } else {
    lua_settop(L, count);
  }
  operate(L, state, op, type);
  if (!has_out) return 1;
  lua_rotate(L, 1, 2);
  lua_settop(L, 2);
  return store_in_out(L, state);
}

#define METAMETHOD(name)                                                                           \
  static int meta_##name(lua_State *L) { return operate(L, bind_get_state(L), FUSION_##name, 0); }
#define METHOD(name)                                                                               \
  static int method_##name(lua_State *L) {                                                         \
    bind_check(L, 1, &bind_buffer_type);                                                           \
    return operate_with_options(L, FUSION_##name, 0, 2);                                           \
  }
// clang-format off
#define METAMETHODS(each) \
  each(add) each(sub) each(mul) each(div) each(idiv) each(mod) each(pow) each(unm) \
  each(band) each(bor) each(bxor) each(bnot) each(shl) each(shr)
#define METHODS(each) each(eq) each(ne) each(lt) each(le) each(gt) each(ge)
METAMETHODS(METAMETHOD)
METHODS(METHOD)
// clang-format on

static int convert(lua_State *L) {
  bind_check(L, 1, &bind_buffer_type);
  return operate_with_options(L, FUSION_astype, bind_check_dtype(L, 2), 2);
}

static int choose(lua_State *L) { return operate_with_options(L, FUSION_where, 0, 3); }

static int refuse_order(lua_State *L) {
  return bind_error(L, "'<' and '>' can only give true or false; to compare a buffer's elements, "
                       "use its :lt, :le, :gt or :ge");
}

int bind_operate(lua_State *L, const char *name) {
  bind_state *state = bind_get_state(L);
  base_dtype type = BASE_F32;
  if (base_dtype_find(name, &type)) return operate(L, state, FUSION_astype, type);
  fusion_op op = fusion_find(name);
  if (op == FUSION_OP_COUNT) return 0;
  lua_settop(L, fusion_operators[op].operands);
  if (op == FUSION_complex && lua_isnil(L, 2)) { // the imaginary part may be left out
    lua_pushinteger(L, 0);
    lua_replace(L, 2);
  }
  return operate(L, state, op, type);
}

void bind_open_expressions(lua_State *L) {
#define LIST_METAMETHOD(name) {"__" #name, meta_##name},
#define LIST_METHOD(name) {#name, method_##name},
  static const luaL_Reg metamethods[] = {
      {"__lt", refuse_order}, {"__le", refuse_order}, METAMETHODS(LIST_METAMETHOD){NULL, NULL}};
  static const luaL_Reg methods[] = {{"astype", convert}, METHODS(LIST_METHOD){NULL, NULL}};
  static const luaL_Reg functions[] = {{"where", choose}, {NULL, NULL}};
  lua_rawgetp(L, LUA_REGISTRYINDEX, &bind_buffer_type);
  bind_gate_functions(L, "buffer:", metamethods);
  lua_pop(L, 1);
  bind_add_methods(L, &bind_buffer_type, methods);
  bind_functions(L, functions);
}
