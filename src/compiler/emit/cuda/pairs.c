// Writes the operations on words, each of which holds two 16-bit floats.
#include "compiler/emit/cuda/cuda.h"

static void put(emitter *e, const char *text) { base_text_add(e->out, text); }

// Whether a value is written in place, and is made from the bits of a `dtype`.
static bool has_bits(const emitter *e, const ir_value *value, base_dtype dtype) {
  if (value->op != IR_PAIR_PART && value->op != IR_LOAD) return false;
  const ir_value *typed = value->op == IR_LOAD ? value->args[0] : value;
  return typed->dtype == dtype && !e->names[value->id];
}

static void write_bits(emitter *e, const ir_value *value) {
  if (value->op == IR_LOAD) {
    emit_element(e, value);
    return;
  }
  base_text_printf(e->out, "mw_half_of_word<%d>(", value->element);
  emit_operand(e, value->args[0], EMIT_ANY);
  put(e, ")");
}

void emit_stored_part(emitter *e, base_dtype dtype, const ir_value *value) {
  if (value->op == IR_PAIR_PART && has_bits(e, value, dtype))
    write_bits(e, value);
  else
    emit_stored(e, dtype, value);
}

static unsigned bits_of(base_dtype dtype, const ir_value *constant) {
  uint16_t bits = 0;
  base_store_float(dtype, &bits, constant->number);
  return bits;
}

// A pair that needs no rounding. Returns false for any other.
static bool write_exact_pair(emitter *e, const ir_value *pair) {
  const ir_value *low = pair->args[0], *high = pair->args[1];
  if (ir_is_constant(low) && ir_is_constant(high)) {
    base_text_printf(e->out, "mw_constant_word<0x%04x%04xu>()", bits_of(pair->dtype, high),
                     bits_of(pair->dtype, low));
    return true;
  }
  if (!has_bits(e, low, pair->dtype) || !has_bits(e, high, pair->dtype)) return false;
  put(e, "mw_word_of_halves(");
  write_bits(e, low);
  put(e, ", ");
  write_bits(e, high);
  put(e, ")");
  return true;
}

void emit_word_operation(emitter *e, const ir_value *value) {
  static const char *const names[IR_OP_COUNT] = {
      [IR_ADD] = "add", [IR_SUB] = "sub", [IR_MUL] = "mul", [IR_NEG] = "neg",
      [IR_ABS] = "abs", [IR_MIN] = "min", [IR_MAX] = "max"};
  const char *type = base_dtypes[value->dtype].name;
  if (value->op == IR_PACKED)
    base_text_printf(e->out, "mw_%sx2_%s", type, names[value->each]);
  else if (value->op == IR_PAIR_PART)
    base_text_printf(e->out, "mw_%s_part<%d>", type, value->element);
  else if (write_exact_pair(e, value))
    return;
  else
    base_text_printf(e->out, "mw_%s_pair", type);
  for (int i = 0; i < value->count; i++) {
    put(e, i ? ", " : "(");
    emit_operand(e, value->args[i], EMIT_ANY);
  }
  put(e, ")");
}
