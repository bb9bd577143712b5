// The primitives that the tile layer is written over: the module `moonwarp.primitives`.
// lua/moonwarp/tiles/primitives.lua describes each, and gives it its meaning in plain Lua.
#include "compiler/front/array.h"
#include "compiler/front/host.h"
#include "compiler/front/join.h"
#include "compiler/front/tiles.h"
#include "compiler/opt/pass.h"

#include <lauxlib.h>

static const front_list NOTHING = {0};

static front_list one_flag(front *f, bool flag) {
  return front_one(f, front_scalar(front_bool(f, flag)));
}

static int constant_integer(front *f, front_list args, int index) {
  front_value value = front_item(args, index);
  if (!front_is_constant(value)) front_refuse(f, "the tile layer needs a constant here");
  return (int)value.ir->integer;
}

static front_list get_plan(front *f, front_list args) {
  (void)args;
  return front_one(f, front_tile_plan(f));
}

static bool is_known(front_value value) {
  return front_is_constant(value) || value.kind == FRONT_NIL || value.kind == FRONT_STRING ||
         value.kind == FRONT_TABLE || value.kind == FRONT_FUNCTION;
}

static front_list is_constant(front *f, front_list args) {
  return one_flag(f, is_known(front_item(args, 0)));
}

static front_list evaluate(front *f, front_list args) {
  luaL_checkstack(f->L, args.count, NULL);
  for (int i = 0; i < args.count; i++) {
    if (!is_known(args.values[i])) front_refuse(f, "the tile layer needs a constant here");
    front_host_push(f, args.values[i]);
  }
  front_host_protect(f, args.count - 1);
  front_value result = front_host_value(f, "a constant");
  if (result.kind == FRONT_TABLE) front_anchored_of(f, result)->is_layers = true;
  return front_one(f, result);
}

static front_list get_form(front *f, front_list args) {
  front_value metatable = front_metatable(f, front_if_present(front_item(args, 0)));
  return front_one(f, front_tile_name(f, metatable) ? metatable : front_of(FRONT_NIL, 0));
}

// A fault for nil is the script's, though the layer asks for it.
static front_list insist(front *f, front_list args) {
  front_frame *layer = f->frame;
  while (front_in_tiles(f) && f->frame->caller) f->frame = f->frame->caller;
  front_value value = front_present(f, front_item(args, 0), "make a tile operation of");
  f->frame = layer;
  return front_one(f, value);
}

static front_list get_precision(front *f, front_list args) {
  static const char *const names[] = {"integer", "float", "f32", "f64"};
  front_value value = front_item(args, 0);
  if (value.kind != FRONT_SCALAR) return front_one(f, front_of(FRONT_NIL, 0));
  return front_one(
      f, front_string(front_is_boolean(value) ? "bool" : names[front_precision_of(value)]));
}

static front_list describe(front *f, front_list args) {
  return front_one(f, front_string(front_describe(f, front_item(args, 0))));
}

static front_list call_first(front *f, int detail, front_list args) {
  (void)detail;
  return front_call(f, args.values[0], front_tail(f, args, 1));
}

static front_list try_call(front *f, front_list args) {
  front_list results = {0};
  const front_refusal *refusal = front_try(f, call_first, 0, args, &results);
  return refusal ? call_first(f, 0, args) : front_one(f, front_item(results, 0));
}

static void note_use(front *f, front_value ring, const ir_value *value) {
  if (ring.kind == FRONT_NIL || value->op != IR_PHI || value->block != f->inside.header) return;
  IR_PUSH(f->kernel, f->tiles->uses, f->tiles->use_count, f->tiles->use_capacity,
          ((front_loop_use){ring, value}));
}

static front_list call_and_watch(front *f, int detail, front_list args) {
  front_value ring = args.values[0];
  int first = f->state->block->id;
  bool reads_what_changes = false;
  call_first(f, detail, front_tail(f, args, 1));
  for (int n = first; n < f->kernel->block_count; n++) {
    const ir_block *block = f->kernel->blocks[n];
    if (block->exit == IR_BRANCH) note_use(f, ring, block->condition);
    for (const ir_value *value = block->first; value; value = value->next) {
      for (int i = 0; i < value->count; i++) note_use(f, ring, value->args[i]);
      reads_what_changes |= ir_has(value, IR_ACCESS) && pass_may_change(f->kernel, value->args[0]);
    }
  }
  return one_flag(f, reads_what_changes);
}

static front_list watch(front *f, front_list args) {
  front_list answer = {0};
  return front_try(f, call_and_watch, 0, args, &answer) ? call_and_watch(f, 0, args) : answer;
}

static front_list call_and_find_effects(front *f, int detail, front_list args) {
  int first = f->state->block->id;
  call_first(f, detail, args);
  for (int n = first; n < f->kernel->block_count; n++)
    for (const ir_value *value = f->kernel->blocks[n]->first; value; value = value->next)
      if (ir_has(value, IR_WRITES) || value->op == IR_PRINT) return one_flag(f, true);
  return one_flag(f, false);
}

static front_list has_effects(front *f, front_list args) {
  front_list answer = {0};
  return front_try(f, call_and_find_effects, 0, args, &answer) ? one_flag(f, true) : answer;
}

static front_list meet(front *f, front_list args) {
  enum { MOST_PARTS = FRONT_STRIDES + BASE_MAX_RANK };
  ir_value *mark = ir_new(f->kernel, IR_TOGETHER, IR_VOID, MOST_PARTS * args.count, NULL);
  mark->count = 0;
  for (const front_value *arg = args.values; arg < args.values + args.count; arg++) {
    if (arg->kind == FRONT_SCALAR) mark->args[mark->count++] = arg->ir;
    if (arg->kind != FRONT_ARRAY) continue;
    if (arg->array->parts[FRONT_BASE]->space == IR_LOCAL)
      front_refuse(f, "a tile cannot be taken from an mw.array, since each thread has its own");
    for (int part = 0; part < MOST_PARTS; part++)
      if (front_has_part(arg->array, part)) mark->args[mark->count++] = arg->array->parts[part];
  }
  front_add(f, mark);
  return NOTHING;
}

static front_list split(front *f, front_list args) {
  front_op1(f, IR_SPLIT, IR_VOID, front_truth(f, front_item(args, 0)));
  return NOTHING;
}

static front_list make_pair(front *f, front_list args) {
  ir_value *halves[2];
  for (int i = 0; i < 2; i++)
    halves[i] = front_convert(f, front_number_arg(f, args, i + 1, "pair"), FRONT_F32);
  ir_value *word = ir_new(f->kernel, IR_PAIR, IR_F32, 2, halves);
  word->dtype = front_type_arg(f, args, 0, "pair").dtype;
  return front_one(f, front_scalar(front_add(f, word)));
}

static front_list get_half(front *f, front_list args) {
  ir_value *word = front_convert(f, front_number_arg(f, args, 1, "half"), FRONT_F32);
  ir_value *half = ir_new(f->kernel, IR_PAIR_PART, IR_F32, 1, &word);
  half->dtype = front_type_arg(f, args, 0, "half").dtype;
  half->element = constant_integer(f, args, 2);
  return front_one(f, front_scalar(front_add(f, half)));
}

static front_list get_memory(front *f, front_list args) {
  base_type type = front_type_arg(f, args, 0, "memory");
  front_array **whole = &f->tiles->memory[type.dtype];
  if (!*whole) {
    *whole = front_new_storage(f, IR_SHARED, type, 0);
    (*whole)->name = (*whole)->parts[FRONT_BASE]->array->name = "tiles";
  }
  front_array *view = front_new_view(f, *whole);
  view->parts[FRONT_OFFSET] = front_op2(f, IR_SHR, IR_I64, front_tile_memory_start(f),
                                        front_i64(f, __builtin_ctz(base_type_size(type))));
  return front_one(f, front_array_value(view));
}

static front_list new_matrix(front *f, front_list args) {
  base_type type = front_type_arg(f, args, 0, "matrix");
  front_array **whole = &f->tiles->memory[type.dtype];
  if (!*whole) {
    *whole = front_new_storage(f, IR_SHARED, type, 1);
    ir_array *array = (*whole)->parts[FRONT_BASE]->array;
    (*whole)->name = array->name = "tiles";
    array->holds_tiles = true;
  }
  front_array *view = front_new_view(f, *whole);
  view->rank = 2;
  for (int axis = 0; axis < 2; axis++)
    view->parts[FRONT_DIMS + axis] = front_i64(f, constant_integer(f, args, 1 + axis));
  ir_value *count = front_times_axes(f, view, 0, front_i64(f, 1));
  view->parts[FRONT_OFFSET] = front_op2(f, IR_TILE, IR_I64, view->parts[FRONT_BASE], count);
  return front_one(f, front_array_value(view));
}

static front_list add_product(front *f, front_list args) {
  ir_value *parts[3][6];
  for (int i = 0; i < 3; i++) {
    const front_array *view = front_array_arg(f, args, i, "product");
    parts[i][0] = view->parts[FRONT_BASE];
    parts[i][1] = view->parts[FRONT_OFFSET];
    for (int axis = 0; axis < 2; axis++) {
      parts[i][2 + axis] = view->parts[FRONT_DIMS + axis];
      parts[i][4 + axis] = front_stride(f, view, axis);
    }
  }
  front_add(f, ir_new(f->kernel, IR_PRODUCT, IR_VOID, ir_ops[IR_PRODUCT].operands, (void *)parts));
  return NOTHING;
}

static front_list get_variable(front *f, front_list args) {
  int number = constant_integer(f, args, 0);
  if (number < 0 || number >= FRONT_MAX_VARIABLES)
    front_refuse(f, "the kernel has too many different pipelines; split it");
  front_array **variable = &f->tiles->variables[number];
  if (!*variable) {
    *variable = front_new_storage(f, IR_LOCAL, base_type_of(BASE_I32), 1);
    ir_value *base = (*variable)->parts[FRONT_BASE], *zero = front_i64(f, 0);
    (*variable)->name = base->array->name = front_item(args, 1).string;
    ir_value *clear = ir_new(f->kernel, IR_STORE, IR_VOID, 3, (ir_value *[]){base, zero, zero});
    ir_insert(f->kernel->blocks[0], f->kernel->blocks[0]->first, clear);
  }
  return front_one(f, front_array_value(*variable));
}

static front_list get_turn(front *f, front_list args) {
  (void)args;
  return front_one(f, front_scalar(front_i64(f, f->inside.turn)));
}

static front_list set_turn(front *f, front_list args) {
  f->inside.turn = constant_integer(f, args, 0);
  return NOTHING;
}

// The callers that only hand the result on are passed over. A `for` that takes one expression is
// prepared right after its call.
static front_list heads_loop(front *f, front_list args) {
  (void)args;
  for (const front_frame *frame = f->frame->caller; frame; frame = frame->caller) {
    const bytecode_instruction *call = &frame->code->code[frame->at];
    if (call->op != BYTECODE_CALL) break;
    if (call[1].op == BYTECODE_EACH_PREPARE) return one_flag(f, call[1].a == call->a);
    if (call[1].op != BYTECODE_RETURN || call[1].a != call->a) break;
  }
  return one_flag(f, false);
}

static front_list retry(front *f, front_list args) {
  front_retry(f, (front_economy){constant_integer(f, args, 0), constant_integer(f, args, 1)});
}

static front_list warn(front *f, front_list args) {
  if (!f->tiles->warning)
    f->tiles->warning =
        ir_format(f->kernel, "%s: %s", front_place(f, f->location), front_item(args, 0).string);
  return NOTHING;
}

static const struct {
  const char *name;
  front_list (*call)(front *f, front_list args);
} rows[] = {
    {"plan", get_plan},
    {"is_constant", is_constant},
    {"constant", evaluate},
    {"form_of", get_form},
    {"insist", insist},
    {"precision_of", get_precision},
    {"describe", describe},
    {"trial", try_call},
    {"watch", watch},
    {"has_effects", has_effects},
    {"together", meet},
    {"turn", get_turn},
    {"set_turn", set_turn},
    {"heads_loop", heads_loop},
    {"retry", retry},
    {"warn", warn},
    {"layout_of", front_window_layout},
    {"tensor_map", front_window_map},
    {"assemble", front_inline_ptx},
    {"split", split},
    {"pair", make_pair},
    {"half", get_half},
    {"memory", get_memory},
    {"variable", get_variable},
    {"matrix", new_matrix},
    {"product", add_product},
};

enum { ROW_COUNT = sizeof rows / sizeof *rows };

// Each is a closure of this, over the number of its row and the table `in_plain_lua`.
static int call_in_plain_lua(lua_State *L) {
  const char *name = rows[lua_tointeger(L, lua_upvalueindex(1))].name;
  if (lua_getfield(L, lua_upvalueindex(2), name) == LUA_TNIL) return 1;
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  return 1;
}

int compiler_open_primitives(lua_State *L) {
  lua_createtable(L, 0, ROW_COUNT + 1);
  lua_newtable(L);
  for (int row = 0; row < ROW_COUNT; row++) {
    lua_pushinteger(L, row);
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, call_in_plain_lua, 2);
    lua_setfield(L, -3, rows[row].name);
  }
  lua_setfield(L, -2, "in_plain_lua");
  return 1;
}

bool front_find_primitive(front *f, front_value *out) {
  if (lua_tocfunction(f->L, -1) != call_in_plain_lua) return false;
  lua_getupvalue(f->L, -1, 1);
  *out = front_of(FRONT_LIBRARY, -1 - (int)lua_tointeger(f->L, -1));
  lua_pop(f->L, 1);
  return true;
}

front_list front_call_primitive(front *f, int row, front_list args) {
  if (!front_in_tiles(f)) front_refuse(f, "only the tile layer can call its primitives");
  return rows[-1 - row].call(f, args);
}
