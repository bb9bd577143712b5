// Writes the inline PTX of tile operations, and the barrier that looks for threads that have ended.
#include "compiler/emit/cuda/cuda.h"

static void put(emitter *e, const char *text) { base_text_add(e->out, text); }

// Returns the operand after those that it has taken.
static ir_value *const *write_input(emitter *e, char letter, ir_value *const *operand) {
  if (letter == 'g') {
    put(e, "\"l\"(__cvta_generic_to_global(");
    emit_operand(e, *operand++, EMIT_TIGHT);
    put(e, " + ");
    emit_operand(e, *operand, EMIT_TIGHT);
    put(e, ")");
  } else if (letter == 's') {
    put(e, "\"r\"(mw_tiles + ");
    emit_operand(e, *operand, EMIT_TIGHT);
  } else {
    base_text_printf(e->out, "\"%c\"((%s)", letter == 'w' ? 'r' : letter,
                     emit_type((*operand)->type));
    emit_operand(e, *operand, EMIT_TIGHT);
  }
  put(e, ")");
  return operand + 1;
}

// The preprocessor chooses, so that a kernel's source does not depend on what is installed.
static void write_text(emitter *e, const ir_assembly *assembly) {
  if (!*assembly->older_text) {
    base_text_add_c_string(e->out, assembly->text);
    return;
  }
  put(e, "mw_since_12_4(");
  base_text_add_c_string(e->out, assembly->text);
  put(e, ", ");
  base_text_add_c_string(e->out, assembly->older_text);
  put(e, ")");
}

// With results, this follows `name = `.
void emit_assembly(emitter *e, const ir_value *value) {
  const ir_assembly *assembly = value->assembly;
  ir_value *const *operand = value->args;
  if (assembly->result_count) {
    put(e, "{{");
    for (int i = 0; assembly->updates && i < assembly->result_count; i++) {
      if (i) put(e, ", ");
      emit_operand(e, *operand++, EMIT_ANY);
    }
    put(e, "}}; ");
  }
  put(e, "asm volatile(");
  write_text(e, assembly);
  put(e, " :");
  const char *letter = value->dtype == BASE_F32 ? "f" : value->dtype == BASE_F64 ? "d" : "r";
  for (int i = 0; i < assembly->result_count; i++)
    base_text_printf(e->out, "%s \"%s%s\"(%s.at[%d])", i ? "," : "", assembly->updates ? "+" : "=",
                     letter, e->names[value->id], i);
  put(e, " :");
  for (const char *input = assembly->inputs; *input; input++) {
    put(e, input == assembly->inputs ? " " : ", ");
    operand = write_input(e, *input, operand);
  }
  put(e, " : \"memory\")");
}

// Of a producer's threads, one warp stays.
void emit_together(emitter *e) {
  const abi_tiling *tiling = &e->kernel->tiling;
  base_text_printf(e->out, "if (mw_count_threads() != %u) return",
                   tiling->threads + (tiling->producers ? 32 : 0));
}
