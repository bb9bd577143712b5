// Frees compiled programs and spells their messages.
#include "base/abi.h"

#include "base/mode.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void abi_program_free(abi_program *program) {
  if (!program) return;
  for (int i = 0; i < program->arg_count; i++) free(program->args[i].name);
  for (int i = 0; i < program->site_count; i++) {
    free(program->sites[i].file);
    free(program->sites[i].text);
    free(program->sites[i].array);
  }
  for (int i = 0; i < program->array_count; i++) {
    free(program->arrays[i].symbol);
    free(program->arrays[i].name);
  }
  free(program->name);
  free(program->entry);
  free(program->source);
  free(program->warning);
  free(program->pitfalls.shares_line);
  free(program->pitfalls.drops_line);
  free(program->args);
  free(program->premises);
  free(program->derivations);
  free(program->steps);
  free(program->params);
  free(program->sites);
  free(program->arrays);
  free(program);
}

bool abi_derive(const abi_derivation *derivation, const int64_t *measures, int64_t *result) {
  int64_t a = 0, b = 0;
  if (!abi_evaluate(&derivation->operands[0], measures, &a) ||
      !abi_evaluate(&derivation->operands[1], measures, &b))
    return false;
  switch (derivation->op) {
  case ABI_QUOTIENT:
    if (b <= 0) return false;
    *result = a / b - (a % b < 0);
    break;
  case ABI_LESSER: *result = a < b ? a : b; break;
  case ABI_GREATER: *result = a > b ? a : b; break;
  case ABI_POWER:
    if (a < 0 || a > 62) return false;
    *result = (int64_t)1 << a;
    break;
  case ABI_MASK:
    if (a < 0) return false;
    *result = a ? (int64_t)(UINT64_MAX >> __builtin_clzll((uint64_t)a)) : 0;
    break;
  }
  return true;
}

static void add_float(base_text *out, int64_t bits) {
  double value = base_load_float(BASE_F64, &bits);
  char digits[40];
  // Devices disagree on the sign of a NaN, so it is left out.
  base_mode host;
  base_mode_enter(&host);
  snprintf(digits, sizeof digits, "%.14g", isnan(value) ? fabs(value) : value);
  base_mode_leave(&host);
  base_text_add(out, digits);
  if (!digits[strspn(digits, "-0123456789")]) base_text_add(out, ".0");
}

size_t abi_site_format(const abi_site *site, const int64_t *values, size_t count, base_text *out) {
  size_t taken = 0;
  for (const char *at = site->text; *at; at++) {
    if (*at != '%' || *++at == '%') {
      base_text_add_bytes(out, at, 1);
      continue;
    }
    if (taken == count) break;
    int64_t value = values[taken++];
    if (*at == 'i')
      base_text_printf(out, "%" PRId64, value);
    else if (*at == 'f')
      add_float(out, value);
    else
      base_text_add(out, value ? "true" : "false");
  }
  return taken;
}
