// Runs one instruction on the current path.
#include "compiler/front/argument.h"
#include "compiler/front/flow.h"
#include "compiler/front/tiles.h"

static front_value usable(front *f, front_value value, const char *name) {
  if (value.kind == FRONT_DEAD) front_give_up(f, "the kernel is not well-formed Lua 5.4 bytecode");
  if (value.kind == FRONT_CONFLICT)
    front_refuse(f, "%s holds %s; give it one kind of value, or use it inside each branch",
                 name ? ir_format(f->kernel, "'%s'", name) : "this expression", value.string);
  return value;
}

front_value front_register(front *f, int index) {
  const front_frame *frame = f->frame;
  front_value value = f->state->slots[frame->base + index].value;
  bool may_need_name =
      value.kind == FRONT_DEAD || value.kind == FRONT_CONFLICT || value.kind == FRONT_NIL;
  if (!may_need_name) return value;
  const char *name = bytecode_local_name(frame->code, index, frame->at);
  if (value.kind == FRONT_NIL && name && !front_is_missing(value) &&
      !front_is_tile_code(frame->code))
    value.string = ir_format(f->kernel, "local '%s'", name);
  return usable(f, value, name);
}

// Constants need no name, and parameters have their own.
static bool takes_name(const ir_value *value) {
  return !ir_has(value, IR_LEAF) || ir_has(value, IR_QUERY);
}

static void give_name(front_value value, const char *name) {
  if (!name || name[0] == '(') return;
  if (value.kind == FRONT_SCALAR && !value.ir->name && takes_name(value.ir)) value.ir->name = name;
  if (value.kind != FRONT_ARRAY || value.array->name) return;
  value.array->name = name;
  const ir_value *base = value.array->parts[FRONT_BASE];
  while (base->op == IR_RECAST) base = base->args[0];
  if (base->op == IR_ADDRESS && !base->array->name) base->array->name = name;
}

// Does nothing if the instruction made a call that never returns.
void front_set_register(front *f, int index, front_value value) {
  if (!f->state) return;
  const front_frame *frame = f->frame;
  f->state->slots[frame->base + index].value = value;
  give_name(value, bytecode_local_name(frame->code, index, frame->at));
}

static void name_new_locals(front *f, const bytecode_instruction *in) {
  const front_frame *frame = f->frame;
  for (int i = in->opens; i < frame->code->local_count; i++) {
    const bytecode_local *local = &frame->code->locals[i];
    if (local->from != frame->at) break;
    front_value value = f->state->slots[frame->base + local->slot].value;
    // A helper's parameters would put its names on its caller's expressions.
    if (local->slot >= frame->code->param_count || value.kind == FRONT_ARRAY)
      give_name(value, local->name);
  }
}

// Where an upvalue of the running function lives: a slot, a box, or a function of the host's.
static front_value upvalue_home(front *f, int index) {
  front_value function = f->state->slots[f->frame->base - 1].value;
  if (function.kind == FRONT_OBJECT)
    return usable(f, front_find(f->state, function.index)->values[index],
                  f->frame->code->upvalues[index].name);
  return (front_value){.kind = FRONT_UPVALUE, .index = function.index, .number = index + 1};
}

static front_value get_upvalue(front *f, int index) {
  const char *name = f->frame->code->upvalues[index].name;
  front_value home = upvalue_home(f, index);
  front_value value = home.kind == FRONT_UPVALUE
                          ? front_host_upvalue(f, home.index, home.number, name)
                      : home.kind == FRONT_SLOT ? f->state->slots[home.index].value
                                                : front_find(f->state, home.index)->values[0];
  if (value.kind == FRONT_NIL) value.string = ir_format(f->kernel, "upvalue '%s'", name);
  return usable(f, value, name);
}

static void set_upvalue(front *f, int index, front_value value) {
  const char *name = f->frame->code->upvalues[index].name;
  front_value home = upvalue_home(f, index);
  if (home.kind == FRONT_UPVALUE)
    front_refuse(f,
                 "a kernel cannot assign to '%s', an upvalue of the host's; use a local, or "
                 "store the result in a buffer",
                 name);
  give_name(value, name);
  if (home.kind == FRONT_SLOT)
    f->state->slots[home.index].value = value;
  else
    front_edit(f, home.index)->values[0] = value;
}

static front_value operand(front *f, const bytecode_operand *x) {
  switch (x->kind) {
  case BYTECODE_REGISTER: return front_register(f, x->index);
  case BYTECODE_UPVALUE: return get_upvalue(f, x->index);
  case BYTECODE_BOOLEAN: return front_scalar(front_bool(f, x->integer));
  case BYTECODE_INTEGER: return front_scalar(front_i64(f, x->integer));
  case BYTECODE_FLOAT: return front_weak(f, x->number);
  case BYTECODE_STRING: return (front_value){FRONT_STRING, .index = x->index, .string = x->string};
  default: return front_of(FRONT_NIL, 0);
  }
}

static front_list operand_list(front *f, const bytecode_instruction *in, int first) {
  front_list list = front_new_list(f, in->count), open = f->frame->open;
  for (int i = 0; i < list.count; i++) list.values[i] = front_register(f, first + i);
  f->frame->open = (front_list){0};
  return in->open ? front_concatenate(f, list, open) : list;
}

static void make_closure(front *f, const bytecode_instruction *in) {
  const bytecode_function *code = &f->frame->code->children[in->child];
  front_object *closure = front_new_object(f, FRONT_CLOSURE, code->upvalue_count);
  closure->code = code;
  for (int i = 0; i < code->upvalue_count; i++) {
    int slot = f->frame->base + code->upvalues[i].index;
    if (code->upvalues[i].in_register) f->state->slots[slot].captured = true;
    closure->values[i] = code->upvalues[i].in_register ? front_of(FRONT_SLOT, slot)
                                                       : upvalue_home(f, code->upvalues[i].index);
  }
  front_set_register(f, in->a, front_of(FRONT_OBJECT, closure->id));
}

// The path that goes straight on is the branch's first, which keeps the source's order.
static front_state *branch(front *f, const bytecode_instruction *in, ir_value *outcome) {
  return f->state ? front_split(f, in->flag ? front_not(f, outcome) : outcome) : NULL;
}

// What a value must be, on a path where it has tested as `truth`.
static front_value refine(front *f, front_value value, bool truth) {
  if (front_is_boolean(value)) return front_scalar(front_bool(f, truth));
  if (value.kind != FRONT_MAYBE) return value;
  const front_maybe *maybe = value.maybe;
  if (truth) return refine(f, maybe->value, true);
  if (front_is_boolean(maybe->value)) return value;
  if (maybe->otherwise == FRONT_OR_NIL) return front_of(FRONT_NIL, 0);
  if (maybe->otherwise == FRONT_OR_FALSE) return front_scalar(front_bool(f, false));
  return front_optional(f, front_bool(f, false), front_of(FRONT_ANY, 0), maybe->otherwise);
}

static void test(front *f, const bytecode_instruction *in) {
  const front_frame *frame = f->frame;
  front_value value = operand(f, &in->x);
  front_state *jumper = branch(f, in, front_truth(f, value));
  // `a and b` tests in place when `a` is a temporary. A boolean variable is better left as it is.
  bool in_place = value.kind == FRONT_MAYBE || !bytecode_local_name(frame->code, in->a, frame->at);
  if (jumper && (in->op == BYTECODE_TEST_SET || in_place))
    jumper->slots[frame->base + in->a].value = refine(f, value, in->flag);
  if (f->state && value.kind == FRONT_MAYBE && !in->flag)
    f->state->slots[frame->base + in->x.index].value = refine(f, value, true);
  front_jump(f, jumper, in->target);
}

// On the path where `x ~= nil`, x is known to be there.
static void compare(front *f, const bytecode_instruction *in, front_value x, front_value y) {
  front_state *jumper = branch(f, in, front_relate(f, in->lua_op, x, y));
  front_state *unequal = in->flag ? f->state : jumper;
  if (unequal && in->x.kind == BYTECODE_REGISTER && y.kind == FRONT_NIL && x.kind == FRONT_MAYBE &&
      x.maybe->otherwise == FRONT_OR_NIL)
    unequal->slots[f->frame->base + in->x.index].value = x.maybe->value;
  front_jump(f, jumper, in->target);
}

static void take_results(front *f, const bytecode_instruction *in, front_list results) {
  if (in->results < 0) f->frame->open = results;
  for (int i = 0; i < in->results; i++) front_set_register(f, in->a + i, front_item(results, i));
}

static void call(front *f, const bytecode_instruction *in) {
  front_value callee = front_register(f, in->a);
  take_results(f, in, front_call(f, callee, operand_list(f, in, in->a + 1)));
}

static void set_list(front *f, const bytecode_instruction *in) {
  front_list items = operand_list(f, in, in->a + 1);
  for (int i = 0; i < items.count; i++)
    front_raw_set(f, front_register(f, in->a), front_scalar(front_i64(f, in->offset + i + 1)),
                  items.values[i]);
}

static front_value get(front *f, const bytecode_instruction *in, front_value from,
                       front_value key) {
  front_value value = front_get(f, from, key);
  if (value.kind == FRONT_NIL && key.kind == FRONT_STRING) {
    const char *what =
        in->op == BYTECODE_SELF ? "method"
        : in->x.kind == BYTECODE_UPVALUE && f->frame->code->upvalues[in->x.index].name[0] == '_'
            ? "global"
            : "field";
    const char *path = front_argument_path(f, from);
    if (path)
      value = front_missing(ir_format(f->kernel, "%s '%s.%s'", what, path, key.string));
    else
      value.string = ir_format(f->kernel, "%s '%s'", what, key.string);
  }
  return usable(f, value, key.kind == FRONT_STRING ? key.string : NULL);
}

void front_step(front *f, const bytecode_instruction *in) {
  if (in->opens >= 0) name_new_locals(f, in);
  if (in->op == BYTECODE_REFUSED) front_refuse(f, "%s", in->x.string);
  front_value x = operand(f, &in->x), y = operand(f, &in->y), result;
  switch (in->op) {
  case BYTECODE_MOVE: result = x; break;
  case BYTECODE_GET: result = get(f, in, x, y); break;
  case BYTECODE_NEW_TABLE:
    result = front_of(FRONT_OBJECT, front_new_object(f, FRONT_RECORD, 0)->id);
    break;
  case BYTECODE_SELF:
    x = front_present(f, x, "index");
    front_set_register(f, in->a + 1, x);
    result = get(f, in, x, y);
    break;
  case BYTECODE_ARITHMETIC:
    result = front_operate(f, in->flag && front_is_number(x) ? LUA_OPADD : in->lua_op, x, y);
    break;
  case BYTECODE_NOT: result = front_scalar(front_not(f, front_truth(f, x))); break;
  case BYTECODE_LENGTH: result = front_length(f, x); break;
  case BYTECODE_CLEAR:
    for (int i = 0; i < in->count; i++) front_set_register(f, in->a + i, front_of(FRONT_NIL, 0));
    return;
  case BYTECODE_SET_UPVALUE: set_upvalue(f, in->upvalue, x); return;
  case BYTECODE_SET: front_set(f, x, y, operand(f, &in->z)); return;
  case BYTECODE_SET_LIST: set_list(f, in); return;
  case BYTECODE_CLOSE: front_close_upvalues(f, f->frame->base + in->a); return;
  case BYTECODE_CLOSURE: make_closure(f, in); return;
  case BYTECODE_JUMP: front_jump(f, f->state, in->target); return;
  case BYTECODE_COMPARE: compare(f, in, x, y); return;
  case BYTECODE_TEST:
  case BYTECODE_TEST_SET: test(f, in); return;
  case BYTECODE_CALL: call(f, in); return;
  case BYTECODE_VARARGS: take_results(f, in, front_get_varargs(f)); return;
  case BYTECODE_RETURN: front_return(f, operand_list(f, in, in->a)); return;
  case BYTECODE_EACH_PREPARE:
  case BYTECODE_EACH_NEXT:
  case BYTECODE_EACH_STEP: front_step_each(f, in); return;
  default: front_step_for(f, in); return;
  }
  front_set_register(f, in->a, result);
}
