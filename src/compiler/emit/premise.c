// Writes the premises that a kernel relies on as a comment, in Lua's terms.
#include "compiler/emit/emit.h"

#include <inttypes.h>
#include <string.h>

static const char *measure_text(ir_kernel *kernel, int measure) {
  if (measure >= ABI_MEASURE_DERIVED)
    return ir_format(kernel, "$%d", measure - ABI_MEASURE_DERIVED + 1);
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

// `is_alone` leaves out the brackets that an operator's operand would need.
static const char *polynomial_text(ir_kernel *kernel, const abi_polynomial *of, bool is_alone) {
  const char *text = side_text(kernel, of, false), *less = side_text(kernel, of, true);
  if (strcmp(less, "0") != 0)
    text = ir_format(kernel, strchr(less, '+') ? "%s - (%s)" : "%s - %s", text, less);
  return is_alone || !strchr(text, ' ') ? text : ir_format(kernel, "(%s)", text);
}

static const char *derivation_text(ir_kernel *kernel, const abi_derivation *of) {
  bool is_call = of->op != ABI_QUOTIENT && of->op != ABI_POWER;
  const char *a = polynomial_text(kernel, &of->operands[0], is_call);
  const char *b = polynomial_text(kernel, &of->operands[1], is_call);
  switch (of->op) {
  case ABI_QUOTIENT: return ir_format(kernel, "%s // %s", a, b);
  case ABI_POWER: return ir_format(kernel, "1 << %s", a);
  case ABI_MASK: return ir_format(kernel, "%s, with every bit set below its highest", a);
  default: return ir_format(kernel, "%s(%s, %s)", of->op == ABI_LESSER ? "min" : "max", a, b);
  }
}

void emit_premises(emitter *e) {
  ir_kernel *kernel = e->kernel;
  if (kernel->premise_count) base_text_add(e->out, "\n// The host checks before each launch that");
  for (int i = 0; i < kernel->premise_count; i++)
    base_text_printf(e->out, "\n//   %s <= %s", side_text(kernel, &kernel->premises[i], true),
                     side_text(kernel, &kernel->premises[i], false));
  for (int i = 0; i < kernel->derivation_count; i++)
    base_text_printf(e->out, "\n// %s $%d is %s", i ? "  and" : "where", i + 1,
                     derivation_text(kernel, &kernel->derivations[i]));
}
