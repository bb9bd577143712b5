// The tile layer's inline PTX: gives its operands and results the types that its letters ask for.
// tiles/ptx.lua says what they mean.
#include "compiler/front/array.h"
#include "compiler/front/tiles.h"

#include <string.h>

static const char *text_field(front *f, const char *key) {
  lua_getfield(f->L, -1, key);
  const char *text =
      ir_format(f->kernel, "%s", lua_isstring(f->L, -1) ? lua_tostring(f->L, -1) : "");
  lua_pop(f->L, 1);
  return text;
}

static bool flag_field(front *f, const char *key) {
  lua_getfield(f->L, -1, key);
  bool flag = lua_toboolean(f->L, -1);
  lua_pop(f->L, 1);
  return flag;
}

// A list among the arguments stands for its elements.
static front_list spread_lists(front *f, front_list args) {
  front_list all = {0};
  uint32_t capacity = 0;
  for (const front_value *arg = args.values; arg < args.values + args.count; arg++) {
    bool is_list = arg->kind == FRONT_OBJECT;
    int64_t count = is_list ? front_raw_length(f, *arg).ir->integer : 1;
    for (int64_t n = 1; n <= count; n++) {
      front_value item = is_list ? front_raw_get(f, *arg, front_scalar(front_i64(f, n))) : *arg;
      IR_PUSH(f->kernel, all.values, all.count, capacity, item);
    }
  }
  return all;
}

static ir_value *typed_operand(front *f, char letter, front_value value) {
  if (value.kind != FRONT_SCALAR) front_refuse(f, "the tile layer has given PTX no number");
  switch (letter) {
  case 'f': return front_convert(f, value, FRONT_F32);
  case 'd': return front_convert(f, value, FRONT_F64);
  case 'w': return front_op1(f, IR_BITCAST, IR_U32, front_convert(f, value, FRONT_F32));
  case 'l': return value.ir;
  case 's':
    return front_op1(f, IR_CONVERT, IR_U32,
                     front_op2(f, IR_ADD, IR_I64, value.ir, front_tile_memory_start(f)));
  default: return front_op1(f, IR_CONVERT, IR_U32, value.ir);
  }
}

static front_value typed_result(front *f, char letter, ir_value *results, int number) {
  ir_value *result = front_op1(f, IR_ELEMENT, ir_loaded_type(results->dtype), results);
  result->element = number;
  if (letter == 'w')
    result = front_op1(f, IR_BITCAST, IR_F32, front_op1(f, IR_CONVERT, IR_U32, result));
  return front_scalar(result);
}

front_list front_inline_ptx(front *f, front_list args) {
  ir_assembly *assembly = IR_NEW(f->kernel, ir_assembly, 1);
  front_host_push(f, front_item(args, 0));
  const char *results = text_field(f, "results"), *inputs = text_field(f, "inputs");
  *assembly = (ir_assembly){text_field(f, "text"),        inputs,
                            (int)strlen(results),         flag_field(f, "updates"),
                            flag_field(f, "is_producer"), text_field(f, "older_text")};
  lua_pop(f->L, 1);
  const char *letters = assembly->updates ? ir_format(f->kernel, "%s%s", results, inputs) : inputs;
  front_list given = spread_lists(f, front_tail(f, args, 1));
  ir_value *value =
      ir_new(f->kernel, IR_ASSEMBLY, *results ? IR_VECTOR : IR_VOID, given.count, NULL);
  value->assembly = assembly;
  value->dtype = *results == 'f' ? BASE_F32 : *results == 'd' ? BASE_F64 : BASE_U32;
  int n = 0;
  for (; *letters && n < given.count; letters++, n++) {
    if (*letters != 'g') {
      value->args[n] = typed_operand(f, *letters, given.values[n]);
      continue;
    }
    const front_array *row = front_array_arg(f, given, n, "assemble");
    value->args[n] = row->parts[FRONT_BASE];
    n++;
    value->args[n] = front_element_index(f, row, front_item(given, n));
  }
  if (*letters || n < given.count) front_refuse(f, "the tile layer has miscounted PTX's operands");
  front_add(f, value);
  front_list typed = front_new_list(f, assembly->result_count);
  for (int i = 0; i < typed.count; i++) typed.values[i] = typed_result(f, *results, value, i);
  return typed;
}
