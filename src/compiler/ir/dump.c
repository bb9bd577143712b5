// Prints the IR, for those who work on the compiler.
#include "compiler/ir/ir.h"

#include <inttypes.h>
#include <stdio.h>

static void dump_operand(const ir_kernel *kernel, const ir_value *value) {
  if (ir_is_constant(value) && ir_is_float(value->type)) {
    fprintf(stderr, " %.17g", value->number);
  } else if (ir_is_constant(value)) {
    fprintf(stderr, " %" PRId64, value->integer);
  } else if (value->op == IR_PARAM && value->param.kind == ABI_PARAM_FORMULA) {
    fprintf(stderr, " $formula%d", value->param.axis);
  } else if (value->op == IR_PARAM && value->param.kind != ABI_PARAM_SHARED_BYTES) {
    const char *name = kernel->arg_names[value->param.arg];
    fprintf(stderr, " $%s", name ? name : "?");
    if (value->param.kind == ABI_PARAM_DIM) fprintf(stderr, ".dim%d", value->param.axis);
    if (value->param.kind == ABI_PARAM_STRIDE) fprintf(stderr, ".stride%d", value->param.axis);
    if (value->param.kind == ABI_PARAM_ORIGIN) fputs(".origin", stderr);
  } else if (value->op == IR_ADDRESS) {
    fprintf(stderr, " &%s", value->array->name ? value->array->name : "?");
  } else if (value->op == IR_PARAM) {
    fputs(" shared_bytes", stderr);
  } else if (ir_has(value, IR_QUERY)) {
    fprintf(stderr, " %s.%c", ir_ops[value->op].name, 'x' + value->axis);
  } else {
    fprintf(stderr, " %%%d", value->id);
  }
}

static void dump_value(const ir_kernel *kernel, const ir_value *value) {
  fputs("  ", stderr);
  if (value->type != IR_VOID) fprintf(stderr, "%%%d = %s ", value->id, ir_types[value->type].name);
  fputs(ir_ops[value->op].name, stderr);
  if (value->op == IR_PACKED) fprintf(stderr, ".%s", ir_ops[value->each].name);
  if (value->op == IR_MATH) fprintf(stderr, ".%s", ir_maths[value->math].name);
  if (value->op == IR_ELEMENT || value->op == IR_PAIR_PART) fprintf(stderr, ".%d", value->element);
  if (ir_has(value, IR_INTRINSIC)) fprintf(stderr, ".%s", value->intrinsic->name);
  if (value->no_wrap) fputs(" no_wrap", stderr);
  if (value->no_wrap && value->promise & IR_NATURAL) fputs(" natural", stderr);
  if (value->no_wrap && value->promise & IR_SMALL) fputs(" small", stderr);
  for (int i = 0; i < value->count; i++) dump_operand(kernel, value->args[i]);
  fprintf(stderr, "  ; line %d %s\n", value->location.line, value->name ? value->name : "");
}

void ir_dump(const ir_kernel *kernel, const char *stage) {
  fprintf(stderr, "== %s, after %s\n", kernel->name, stage);
  for (int i = 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    fprintf(stderr, "b%d:%s", block->id, block->cold ? " cold" : "");
    for (int p = 0; p < block->predecessor_count; p++)
      fprintf(stderr, "%s b%d", p ? "" : " from", block->predecessors[p]->id);
    fputs("\n", stderr);
    for (const ir_value *value = block->first; value; value = value->next)
      dump_value(kernel, value);
    fputs(block->exit == IR_BRANCH ? "  branch"
          : block->exit == IR_JUMP ? "  jump"
                                   : "  return",
          stderr);
    if (block->exit == IR_BRANCH) dump_operand(kernel, block->condition);
    for (int s = 0; s < ir_successor_count(block); s++)
      fprintf(stderr, " b%d", block->successors[s]->id);
    fputs("\n", stderr);
  }
}
