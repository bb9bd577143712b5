// Lua values as the operands of expressions on buffers.
#include "bind/buffer.h"

static const bind_buffer *buffer_of(const fusion_operand *operand) {
  return (const bind_buffer *)operand->view;
}

static bool read_number(lua_State *L, int index, fusion_operand *operand) {
  rt_arg *arg = &operand->number.arg;
  const rt_arg *param = NULL;
  double parts[2];
  if (lua_isinteger(L, index)) {
    *arg = (rt_arg){RT_ARG_INTEGER, .integer = lua_tointeger(L, index)};
  } else if (lua_type(L, index) == LUA_TNUMBER) {
    *arg = (rt_arg){RT_ARG_FLOAT, .number = lua_tonumber(L, index)};
  } else if (lua_isboolean(L, index)) {
    *arg = (rt_arg){RT_ARG_BOOLEAN, .integer = lua_toboolean(L, index)};
  } else if ((param = bind_test(L, index, &bind_param_type))) {
    *arg = *param;
    operand->number.param = param;
  } else if (bind_to_complex(L, index, parts)) {
    *arg = (rt_arg){RT_ARG_FLOAT, .number = parts[0]};
    operand->imaginary = parts[1];
    operand->type = BASE_C128;
    return true;
  } else {
    return false;
  }
  operand->type = arg->kind == RT_ARG_INTEGER ? BASE_I64
                  : arg->kind == RT_ARG_FLOAT ? BASE_F64
                                              : BASE_BOOL;
  return true;
}

bool bind_read_operand(lua_State *L, bind_state *state, int index, fusion_operand *operand) {
  const bind_buffer *buffer = bind_match(L, index, state->buffer_metatable);
  if (buffer) {
    *operand = (fusion_operand){&buffer->view, bind_recipe_of(buffer), .type = buffer->view.dtype};
    return !buffer->view.compound;
  }
  state->numbers_read += 2;
  *operand = (fusion_operand){.number.serial = state->numbers_read};
  if (!read_number(L, index, operand)) return false;
  if (operand->number.param && rt_plan_is_recording(state->context))
    bind_plan_keep(L, index);
  else
    operand->number.param = NULL;
  return true;
}

rt_device *bind_common_device(lua_State *L, const fusion_operand *operands, int count,
                              rt_device *device) {
  for (int i = 0; i < count; i++) {
    if (!operands[i].view) continue;
    rt_device *own = bind_check_usable(L, buffer_of(&operands[i]));
    if (device && own != device)
      bind_error(L, "cannot combine a buffer on %s with one on %s; move one with :to(device)",
                 rt_device_name(device), rt_device_name(own));
    device = own;
  }
  return device;
}

// A loop that extends its variables' chains would compile a kernel for each way that they happen to
// be cut. So once one is too long, the next cut is at the same operator of the same line, and every
// other chain is cut when it is next used (bind_reuse). The loop then repeats a few kernels.
static bool is_time_to_cut(lua_State *L, bind_state *state, const fusion_draft *draft) {
  enum { FEWEST_STEPS = 33 };
  const fusion_recipe *recipe = &draft->recipe;
  bool is_long = fusion_is_long(draft);
  if (!is_long && recipe->step_count < FEWEST_STEPS) return false;
  lua_Debug frame;
  uint64_t place = 0;
  if (bind_find_script_line(L, 1, &frame))
    place = (uintptr_t)frame.source + ((uint64_t)frame.currentline << 40) +
            ((uint64_t)recipe->steps[recipe->step_count - 1].op << 32);
  if (!is_long && (!place || place != state->last_cut)) return false;
  state->cuts++;
  state->last_cut = place;
  return true;
}

bool bind_cut_chain(lua_State *L, bind_state *state, const fusion_draft *draft,
                    const fusion_operand *operands, int count) {
  const fusion_operand *longest = NULL, *cut = NULL;
  for (const fusion_operand *each = operands; each < operands + count && !cut; each++) {
    if (!each->recipe) continue;
    if (!bind_reuse(buffer_of(each))) cut = each;
    if (!longest || each->recipe->step_count > longest->recipe->step_count) longest = each;
  }
  if (!cut && longest && is_time_to_cut(L, state, draft)) cut = longest;
  if (cut) bind_compute(L, buffer_of(cut));
  return cut != NULL;
}

void bind_push_steps(lua_State *L, const fusion_recipe *recipe) {
  lua_pushlstring(L, (const char *)recipe->steps, (size_t)recipe->step_count * sizeof(fusion_step));
}
