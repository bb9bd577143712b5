// The C dialect: the statements that both schedules write.
#include "compiler/emit/c/cgen.h"

static const char *const AXES[] = {"x", "y", "z"};

static const char *element_type(base_dtype dtype) { return base_dtypes[dtype].c_name; }

static void write_expression(cgen *c, const ir_value *value) {
  if (value->op == IR_LOAD && value->may_skip) cgen_write(c, "%v < 0 ? 0 : ", value->args[1]);
  if (value->op == IR_MULTIPLY_ADD)
    cgen_write(c, "mw_multiply_add%s(%v, %v, %v)", value->type == IR_F32 ? "f" : "", value->args[0],
               value->args[1], value->args[2]);
  else if (value->op == IR_MATH && value->math == IR_MATH_fma && c->kernel->request->exact)
    cgen_write(c, "mw_exact_fma%s(%v, %v, %v)", value->type == IR_F32 ? "f" : "", value->args[0],
               value->args[1], value->args[2]);
  else if (value->op == IR_COPY)
    emit_operand(c->e, value->args[0], EMIT_ANY);
  else
    emit_operation(c->e, value, c->opaque[value->id] ? EMIT_TIGHT : EMIT_ANY);
  cgen_write(c, "%s", cgen_opaque_suffix(c, value));
}

static void write_value(cgen *c, char how, const ir_value *value) {
  if (how == 'v')
    emit_operand(c->e, value, EMIT_TIGHT);
  else if (how == 'n')
    base_text_add(c->e->out, c->e->names[value->id]);
  else if (how == 'e')
    write_expression(c, value);
  else if (value->type == IR_POINTER)
    base_text_printf(c->e->out, "%s *", element_type(value->dtype));
  else
    base_text_add(c->e->out, emit_type(value->type));
}

void cgen_write(cgen *c, const char *format, ...) {
  base_text *out = c->e->out;
  va_list args;
  va_start(args, format);
  for (const char *at = format; *at; at++) {
    c->depth -= *at == '}';
    if (out->length && out->data[out->length - 1] == '\n' && *at != '\n')
      for (int i = 0; i < c->depth; i++) base_text_add(out, "  ");
    c->depth += *at == '{';
    if (*at != '%' || *++at == '%')
      base_text_add_bytes(out, at, 1);
    else if (*at == 'd')
      base_text_printf(out, "%d", va_arg(args, int));
    else if (*at == 's')
      base_text_add(out, va_arg(args, const char *));
    else
      write_value(c, *at, va_arg(args, const ir_value *));
  }
  va_end(args);
}

void cgen_write_any_operand(emitter *e, const ir_value *value, int precedence) {
  (void)precedence;
  cgen *c = e->dialect;
  static const char *const by_axis[IR_OP_COUNT] = {[IR_THREAD_IDX] = "mw_",
                                                   [IR_BLOCK_IDX] = "mw_block_",
                                                   [IR_BLOCK_DIM] = "mw_size_",
                                                   [IR_GRID_DIM] = "mw_grid_",
                                                   [IR_STRIP] = "mw_strip_"};
  if (by_axis[value->op])
    cgen_write(c, "((%t)%s%s)", value, by_axis[value->op], AXES[value->axis]);
  else if (value->op == IR_THREAD_NUMBER)
    cgen_write(c, "((%t)mw_t)", value);
  else if (value->op == IR_CLUSTER_RANK)
    cgen_write(c, "((%t)mw_self->cluster_rank)", value);
  else if (value->op == IR_PARAM || (value->op == IR_ADDRESS && value->space == IR_TABLE))
    cgen_write(c, "%n", value);
  else if (value->op == IR_ADDRESS && value->array->count == 0)
    cgen_write(c, "((%t)mw_dynamic)", value);
  else if (value->op == IR_ADDRESS && value->space == IR_SHARED)
    cgen_write(c, "mw_frame->%n", value);
  else
    c->operand(c, value);
}

const char *cgen_combination(const ir_value *reduction) {
  compiler_action action = reduction->intrinsic->action;
  return action == ACTION_ADD ? "SUM" : action == ACTION_MIN ? "MIN" : "MAX";
}

const char *cgen_scan_result(int result) {
  static const char *const names[] = {[SCAN_INCLUSIVE] = "MW_INCLUSIVE",
                                      [SCAN_EXCLUSIVE] = "MW_EXCLUSIVE",
                                      [SCAN_TOTAL] = "MW_TOTAL"};
  return names[result];
}

const char *cgen_type_tag(ir_type type) {
  static const char *const tags[IR_TYPE_COUNT] = {
      [IR_U32] = "MW_U32", [IR_I64] = "MW_I64", [IR_F32] = "MW_F32", [IR_F64] = "MW_F64"};
  return tags[type] ? tags[type] : "MW_I32";
}

const char *cgen_member(ir_type type) { return base_dtypes[ir_type_dtype(type)].name; }

void cgen_source_lane(cgen *c, const ir_value *shuffle) {
  cgen_write(c, "mw_%s(mw_t & 31, (int)%v & 31, (int)%v - 1)", shuffle->intrinsic->name,
             shuffle->args[1], shuffle->args[2]);
}

// The processor's atomic instructions, by their helpers' names. One that it lacks for a type is a
// loop round a compare-and-swap. Every load acquires, as that costs no more than a relaxed one.
static const struct {
  const char *name;
  bool has_integers, has_floats;
} ATOMICS[] = {
    [ACTION_LOAD] = {"load", true, true},      [ACTION_STORE] = {"store", true, true},
    [ACTION_EXCHANGE] = {"exch", true, false}, [ACTION_COMPARE_EXCHANGE] = {"cas", true, true},
    [ACTION_ADD] = {"add", true, false},       [ACTION_SUB] = {"sub", true, false},
    [ACTION_MIN] = {"min", false, false},      [ACTION_MAX] = {"max", false, false},
    [ACTION_AND] = {"and", true, false},       [ACTION_OR] = {"or", true, false},
    [ACTION_XOR] = {"xor", true, false},
};

// Each is a loop, and the C compiler is slow over a function with a hundred, as a scatter may have.
enum { MAX_INLINE_SUMS = 16 };

static void write_atomic(cgen *c, const ir_value *atomic) {
  const ir_value *pointer = atomic->args[0];
  compiler_action action = atomic->intrinsic->action;
  const char *name = ATOMICS[action].name;
  bool direct = base_dtypes[pointer->dtype].is_float ? ATOMICS[action].has_floats
                                                     : ATOMICS[action].has_integers;
  bool is_half = emit_is_half(pointer->dtype);
  if (is_half) {
    cgen_write(c, "mw_%s_to_f32(", base_dtypes[pointer->dtype].name);
    name = ir_format(c->kernel, "%s_%s", name, base_dtypes[pointer->dtype].name);
  }
  // Only the threads of one block, which take turns, reach memory that is not global.
  if (pointer->space != IR_GLOBAL)
    cgen_write(c, "mw_update_alone(mw_after_%s, &", name);
  else if (direct)
    cgen_write(c, "mw_atomic_%s(&", name);
  else if (action == ACTION_ADD && !is_half && ++c->float_sums > MAX_INLINE_SUMS)
    cgen_write(c, "mw_call_add_%s(&", base_dtypes[pointer->dtype].name);
  else
    cgen_write(c, "mw_update(mw_after_%s, &", name);
  emit_element(c->e, atomic);
  for (int i = 2; i < 4; i++) {
    cgen_write(c, i < atomic->count ? ", " : ", 0");
    if (i < atomic->count) emit_stored(c->e, pointer->dtype, atomic->args[i]);
  }
  cgen_write(c, is_half ? "))" : ")");
}

static void write_product(cgen *c, const ir_value *product) {
  static const char *const tags[] = {
      [BASE_I32] = "MW_I32", [BASE_I64] = "MW_I64", [BASE_F32] = "MW_F32", [BASE_F64] = "MW_F64"};
  cgen_write(c, "mw_self->product(mw_self, %s, (mw_matrix[]){\n", tags[product->args[0]->dtype]);
  for (ir_value *const *part = product->args; part < product->args + product->count; part += 6)
    cgen_write(c, "{%v + %v, %v, %v, %v, %v},\n", part[0], part[1], part[2], part[3], part[4],
               part[5]);
  cgen_write(c, "})");
}

static void write_reported(cgen *c, const ir_value *value, int first, int count) {
  for (int i = first; i < first + count; i++) {
    if (i > first) cgen_write(c, ", ");
    if (i < value->count)
      emit_reported(c->e, value->args[i]);
    else
      cgen_write(c, "0");
  }
}

void cgen_write_fault(cgen *c, const ir_value *check) {
  cgen_write(c, "mw_fail(%d, ", c->e->sites[check->id]);
  write_reported(c, check, emit_first_reported(check), 2);
  cgen_write(c, ");\n");
}

void cgen_statement(cgen *c, const ir_value *value, bool declare) {
  c->index = ir_has(value, IR_ACCESS) ? value->args[1] : NULL;
  if (value->type != IR_VOID) {
    if (declare)
      cgen_write(c, "%t %n = ", value, value);
    else
      cgen_write(c, "%v = ", value);
  }
  switch (value->op) {
  case IR_STORE:
    cgen_write(c, "%s", "");
    emit_element(c->e, value);
    cgen_write(c, " = ");
    emit_stored(c->e, value->args[0]->dtype, value->args[2]);
    break;
  case IR_ATOMIC: write_atomic(c, value); break;
  case IR_PRODUCT: write_product(c, value); break;
  case IR_SCANNED: // only where threads run in turn, and just after their pause
    cgen_write(c, "mw_me->scanned[%s].%s", cgen_scan_result(value->element),
               cgen_member(value->type));
    break;
  case IR_FENCE: cgen_write(c, "__atomic_thread_fence(__ATOMIC_SEQ_CST)"); break;
  case IR_CHECK:
  case IR_CHECK_INDEX:
    cgen_write(c, "if (mw_unlikely(");
    emit_failure(c->e, value);
    cgen_write(c, ")) ");
    cgen_write_fault(c, value);
    return;
  case IR_PRINT:
    cgen_write(c, "mw_self->print(mw_self, %d, %d, (long long[]){", c->e->sites[value->id],
               value->count);
    write_reported(c, value, 0, value->count ? value->count : 1);
    cgen_write(c, "})");
    break;
  default: write_expression(c, value);
  }
  cgen_write(c, ";\n");
  c->index = NULL;
}
