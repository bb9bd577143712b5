// Makes values, and moves and replaces them.
#include "compiler/ir/ir.h"

ir_value *ir_new(ir_kernel *kernel, ir_op op, ir_type type, int count, ir_value *const *args) {
  ir_value *value = ir_alloc(kernel, 1, sizeof *value + (size_t)count * sizeof(ir_value *));
  value->op = op;
  value->type = type;
  value->id = kernel->value_count++;
  value->count = count;
  value->args = (ir_value **)(value + 1);
  for (int i = 0; args && i < count; i++) value->args[i] = args[i];
  return value;
}

ir_value *ir_copy(ir_kernel *kernel, const ir_value *value) {
  ir_value *copy = ir_new(kernel, value->op, value->type, value->count, value->args), own = *copy;
  *copy = *value;
  copy->id = own.id;
  copy->args = own.args;
  copy->block = NULL;
  return copy;
}

ir_value *ir_integer(ir_kernel *kernel, ir_type type, int64_t integer) {
  integer = type == IR_BOOL ? integer != 0 : base_wrap(ir_type_dtype(type), integer);
  ir_value **known = &kernel->integers[((uint64_t)integer * 5 + type) % 64];
  if (*known && (*known)->type == type && (*known)->integer == integer) return *known;
  *known = ir_new(kernel, IR_CONSTANT, type, 0, NULL);
  (*known)->integer = integer;
  return *known;
}

ir_value *ir_number(ir_kernel *kernel, ir_type type, double number) {
  ir_value *value = ir_new(kernel, IR_CONSTANT, type, 0, NULL);
  value->number = type == IR_F32 ? (float)number : number;
  return value;
}

static ir_value *new_leaf(ir_kernel *kernel, ir_op op, ir_type type) {
  ir_value *leaf = ir_new(kernel, op, type, 0, NULL);
  IR_PUSH(kernel, kernel->leaves, kernel->leaf_count, kernel->leaf_capacity, leaf);
  return leaf;
}

ir_value *ir_param(ir_kernel *kernel, ir_type type, abi_param param) {
  for (int i = 0; i < kernel->leaf_count; i++) {
    ir_value *leaf = kernel->leaves[i];
    if (leaf->op == IR_PARAM && leaf->type == type && leaf->param.kind == param.kind &&
        leaf->param.type == param.type && leaf->param.arg == param.arg &&
        leaf->param.axis == param.axis)
      return leaf;
  }
  ir_value *leaf = new_leaf(kernel, IR_PARAM, type);
  leaf->param = param;
  if (type == IR_POINTER) leaf->dtype = param.type;
  return leaf;
}

ir_value *ir_address(ir_kernel *kernel, ir_array *array) {
  if (array->address) return array->address;
  ir_value *leaf = array->address = new_leaf(kernel, IR_ADDRESS, IR_POINTER);
  leaf->array = array;
  leaf->dtype = array->dtype;
  leaf->space = array->space;
  return leaf;
}

ir_value *ir_query(ir_kernel *kernel, ir_op op, ir_type type, int axis) {
  const char *name = NULL;
  for (int i = 0; i < kernel->leaf_count; i++) {
    ir_value *leaf = kernel->leaves[i];
    if (leaf->op != op || leaf->axis != axis) continue;
    if (leaf->type == type) return leaf;
    name = leaf->name;
  }
  ir_value *leaf = new_leaf(kernel, op, type);
  leaf->name = name;
  leaf->axis = axis;
  return leaf;
}

bool ir_same(const ir_value *a, const ir_value *b) {
  return a == b ||
         (ir_is_constant(a) && ir_is_constant(b) && a->type == b->type && a->integer == b->integer);
}

void ir_insert(ir_block *block, ir_value *before, ir_value *value) {
  value->block = block;
  value->next = before;
  value->previous = before ? before->previous : block->last;
  *(value->previous ? &value->previous->next : &block->first) = value;
  *(before ? &before->previous : &block->last) = value;
}

// `next` is kept, so that a walk of the block may remove the value that it stands on.
void ir_remove(ir_value *value) {
  *(value->previous ? &value->previous->next : &value->block->first) = value->next;
  *(value->next ? &value->next->previous : &value->block->last) = value->previous;
  value->block = NULL;
}

void ir_replace(ir_value *value, ir_value *replacement) {
  if (value->block) ir_remove(value);
  value->replacement = replacement;
  if (!replacement->name && !ir_has(replacement, IR_LEAF)) replacement->name = value->name;
}

ir_value *ir_resolve(ir_value *value) {
  ir_value *end = value;
  while (end->replacement) end = end->replacement;
  while (value != end) {
    ir_value *next = value->replacement;
    value->replacement = end;
    value = next;
  }
  return end;
}

ir_walk ir_begin_walk(ir_kernel *kernel) {
  size_t count = (size_t)kernel->value_count;
  const ir_value **pending =
      (const ir_value **)ir_scratch(kernel, count, sizeof(ir_value *) + sizeof(bool));
  return (ir_walk){.pending = pending, .seen = (bool *)(pending + count)};
}

void ir_walk_add(ir_walk *walk, const ir_value *value) {
  if (!walk->seen[value->id]) walk->pending[walk->count++] = value;
  walk->seen[value->id] = true;
}

const ir_value *ir_walk_next(ir_walk *walk) {
  return walk->count ? walk->pending[--walk->count] : NULL;
}
