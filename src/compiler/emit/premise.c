// Writes the premises that a kernel relies on as a comment, in Lua's terms.
#include "compiler/emit/emit.h"

#include <inttypes.h>

static const char *measure_text(ir_kernel *kernel, int measure) {
  if (measure == ABI_MEASURE_SHARED) return "config.shared";
  if (measure >= ABI_MEASURE_BLOCK)
    return ir_format(kernel, "%s.%c", measure < ABI_MEASURE_GRID ? "block" : "grid",
                     'x' + (measure - ABI_MEASURE_BLOCK) % 3);
  int arg = measure / BASE_MAX_RANK, axis = measure % BASE_MAX_RANK;
  const char *name = emit_identifier(kernel, kernel->arg_names[arg]);
  if (axis) return ir_format(kernel, "%s:dim(%d)", name, axis);
  return ir_format(kernel, "%s%s", kernel->args[arg].kind == COMPILER_BUFFER ? "#" : "", name);
}

// The sum of the terms of one sign, without it.
static const char *side_text(ir_kernel *kernel, const abi_premise *premise, bool negative) {
  const char *text = "";
  for (int i = 0; i <= premise->count; i++) {
    abi_term term =
        i < premise->count ? premise->terms[i] : (abi_term){.factor = premise->constant};
    if (!term.factor || (term.factor < 0) != negative) continue;
    uint64_t size = negative ? -(uint64_t)term.factor : (uint64_t)term.factor;
    const char *product = size == 1 && term.degree ? "" : ir_format(kernel, "%" PRIu64, size);
    for (int m = 0; m < term.degree; m++)
      product = ir_format(kernel, "%s%s%s", product, *product ? " * " : "",
                          measure_text(kernel, term.measures[m]));
    text = ir_format(kernel, "%s%s%s", text, *text ? " + " : "", product);
  }
  return *text ? text : "0";
}

void emit_premises(emitter *e) {
  ir_kernel *kernel = e->kernel;
  if (kernel->premise_count) base_text_add(e->out, "\n// The host checks before each launch that");
  for (int i = 0; i < kernel->premise_count; i++)
    base_text_printf(e->out, "\n//   %s <= %s", side_text(kernel, &kernel->premises[i], true),
                     side_text(kernel, &kernel->premises[i], false));
}
