// Makes and edits values and blocks, in memory that is freed all at once.
#include "compiler/ir/ir.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const ir_op_info ir_ops[IR_OP_COUNT] = {
#define OP(name, traits, symbol) {#name, symbol, traits},
#include "compiler/ir/ops.def"
};

const char *const ir_math_names[] = {
#define X(name, count) #name,
    IR_MATHS(X)
#undef X
};

enum { FIRST_CHUNK = 64 << 10, LARGEST_CHUNK = 16 << 20, MAX_BYTES = 1 << 30 };

struct ir_chunk {
  ir_chunk *next;
  size_t used, size, total;
  _Alignas(16) char bytes[];
};

void ir_fail(ir_kernel *kernel, base_status status, const char *message) {
  kernel->abandon(kernel, status, message);
  __builtin_unreachable();
}

void *ir_alloc(ir_kernel *kernel, size_t count, size_t size) {
  size_t bytes = (count * size + 15) & ~(size_t)15;
  ir_chunk *chunk = kernel->chunks;
  if (!chunk || chunk->size - chunk->used < bytes) {
    size_t room = !chunk                         ? FIRST_CHUNK
                  : chunk->total < LARGEST_CHUNK ? chunk->total
                                                 : LARGEST_CHUNK;
    if (room < bytes) room = bytes;
    size_t total = room + (chunk ? chunk->total : 0);
    if (total > MAX_BYTES)
      ir_fail(kernel, BASE_INVALID, "the kernel is too large: compiling it takes over 1 GiB");
    chunk = malloc(sizeof *chunk + room);
    if (!chunk) ir_fail(kernel, BASE_NO_MEMORY, "not enough memory");
    *chunk = (ir_chunk){.next = kernel->chunks, .size = room, .total = total};
    kernel->chunks = chunk;
  }
  chunk->used += bytes;
  return memset(chunk->bytes + chunk->used - bytes, 0, bytes);
}

void *ir_scratch(ir_kernel *kernel, size_t count, size_t size) {
  if (count * size <= kernel->scratch_size && kernel->scratch)
    return memset(kernel->scratch, 0, count * size);
  kernel->scratch_size = count * size * 3 / 2;
  return kernel->scratch = ir_alloc(kernel, kernel->scratch_size, 1);
}

void ir_free(ir_kernel *kernel) {
  while (kernel->chunks) {
    ir_chunk *chunk = kernel->chunks;
    kernel->chunks = chunk->next;
    free(chunk);
  }
}

char *ir_vformat(ir_kernel *kernel, const char *format, va_list args) {
  va_list again;
  va_copy(again, args);
  char brief[128];
  size_t size = (size_t)vsnprintf(brief, sizeof brief, format, again) + 1;
  va_end(again);
  char *text = ir_alloc(kernel, size, 1);
  if (size <= sizeof brief) return memcpy(text, brief, size);
  vsnprintf(text, size, format, args);
  return text;
}

char *ir_format(ir_kernel *kernel, const char *format, ...) {
  va_list args;
  va_start(args, format);
  char *text = ir_vformat(kernel, format, args);
  va_end(args);
  return text;
}

void *ir_grow(ir_kernel *kernel, void *items, int count, int *capacity, size_t size) {
  if (count < *capacity) return items;
  *capacity = count ? count * 2 : 2;
  void *larger = ir_alloc(kernel, (size_t)*capacity, size);
  return count ? memcpy(larger, items, (size_t)count * size) : larger;
}

base_dtype ir_type_dtype(ir_type type) {
  switch (type) {
  case IR_U32: return BASE_U32;
  case IR_I64: return BASE_I64;
  case IR_F32: return BASE_F32;
  case IR_F64: return BASE_F64;
  default: return BASE_I32;
  }
}

ir_type ir_loaded_type(base_dtype dtype) {
  if (!base_dtypes[dtype].is_float) return IR_I64;
  return dtype == BASE_F64 ? IR_F64 : IR_F32;
}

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
  IR_PUSH(kernel, ir_value *, kernel->leaves, kernel->leaf_count, kernel->leaf_capacity, leaf);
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
    if (leaf->op != op || leaf->variant != axis) continue;
    if (leaf->type == type) return leaf;
    name = leaf->name;
  }
  ir_value *leaf = new_leaf(kernel, op, type);
  leaf->name = name;
  leaf->variant = axis;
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

ir_block *ir_new_block(ir_kernel *kernel) {
  ir_block *block = IR_NEW(kernel, ir_block, 1);
  block->id = kernel->block_count;
  IR_PUSH(kernel, ir_block *, kernel->blocks, kernel->block_count, kernel->block_capacity, block);
  return block;
}

static void add_edge(ir_kernel *kernel, ir_block *from, int which, ir_block *to) {
  from->successors[which] = to;
  IR_PUSH(kernel, ir_block *, to->predecessors, to->predecessor_count, to->predecessor_capacity,
          from);
}

void ir_jump(ir_kernel *kernel, ir_block *from, ir_block *to) {
  from->exit = IR_JUMP;
  from->condition = NULL;
  add_edge(kernel, from, 0, to);
}

void ir_branch(ir_kernel *kernel, ir_block *from, ir_value *condition, ir_block *yes,
               ir_block *no) {
  from->exit = IR_BRANCH;
  from->condition = condition;
  add_edge(kernel, from, 0, yes);
  add_edge(kernel, from, 1, no);
}

int ir_edge_index(const ir_block *from, const ir_block *to) {
  int index = 0;
  while (to->predecessors[index] != from) index++;
  return index;
}

void ir_remove_edge(ir_block *from, ir_block *to) {
  int index = ir_edge_index(from, to);
  size_t after = (size_t)(--to->predecessor_count - index);
  memmove(to->predecessors + index, to->predecessors + index + 1, after * sizeof(ir_block *));
  for (ir_value *phi = to->first; phi && phi->op == IR_PHI; phi = phi->next) {
    memmove(phi->args + index, phi->args + index + 1, after * sizeof(ir_value *));
    phi->count--;
  }
}
