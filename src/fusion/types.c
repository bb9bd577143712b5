// The table of operators, and the promotion of element types.
#include "fusion/types.h"

#include <string.h>

#define BASE_SAME FUSION_GIVES_SAME
#define BASE_PART FUSION_GIVES_PART
#define BASE_WHOLE FUSION_GIVES_WHOLE

const fusion_operator fusion_operators[FUSION_OP_COUNT] = {
#define OPERATOR(name, spelling, operands, takes, type, integer, gives)                            \
  {                                                                                                \
      #name,                                                                                       \
      spelling,                                                                                    \
      operands,                                                                                    \
      FUSION_IS_##takes,                                                                           \
      FUSION_TYPE_##type,                                                                          \
      FUSION_INTEGER_##integer,                                                                    \
      BASE_##gives},
#include "fusion/operators.def"
};

fusion_op fusion_find(const char *name) {
  fusion_op op = FUSION_add;
  while (op < FUSION_OP_COUNT && strcmp(fusion_operators[op].name, name) != 0) op++;
  return op;
}

unsigned fusion_kind(base_dtype type) {
  const base_dtype_info *info = &base_dtypes[type];
  if (info->is_float) return FUSION_IS_FLOAT;
  if (info->is_integer) return FUSION_IS_INTEGER;
  return info->encoding == BASE_BOOLEAN ? FUSION_IS_BOOLEAN : FUSION_IS_COMPLEX;
}

// The type of this encoding and size, or f64 if there is none.
static base_dtype type_or_double(base_encoding encoding, unsigned size) {
  base_dtype type = BASE_F64;
  base_dtype_with(encoding, size, &type);
  return type;
}

static base_dtype promote_within_kind(base_dtype narrow, base_dtype wide) {
  const base_dtype_info *a = &base_dtypes[narrow], *b = &base_dtypes[wide];
  if (a->is_integer && a->is_signed != b->is_signed && (a->is_signed || a->size == b->size))
    return type_or_double(BASE_SIGNED, 2 * b->size);
  // Of two floats of one size, neither holds the other.
  return a->size == b->size ? type_or_double(BASE_IEEE_FLOAT, 2 * b->size) : wide;
}

base_dtype fusion_promote(base_dtype a, base_dtype b) {
  if (a == b) return a;
  if (fusion_kind(a) == fusion_kind(b))
    return base_dtypes[a].size < base_dtypes[b].size ? promote_within_kind(a, b)
                                                     : promote_within_kind(b, a);
  base_dtype higher = fusion_kind(a) > fusion_kind(b) ? a : b;
  return higher == BASE_C64 && (a == BASE_F64 || b == BASE_F64) ? BASE_C128 : higher;
}

base_dtype fusion_promote_number(base_dtype buffer, base_dtype number) {
  if (fusion_kind(number) <= fusion_kind(buffer)) return buffer;
  return base_dtypes[buffer].is_float ? fusion_promote(buffer, BASE_C64) : number;
}

base_dtype fusion_operator_type(const fusion_operator *row, base_dtype promoted) {
  if (!(fusion_kind(promoted) & FUSION_IS_BITS)) return promoted;
  switch (row->type_rule) {
  case FUSION_TYPE_COUNTED: return promoted == BASE_BOOL ? BASE_I8 : promoted;
  case FUSION_TYPE_DOUBLE: return BASE_F64;
  case FUSION_TYPE_FLOAT: return type_or_double(BASE_IEEE_FLOAT, 2 * base_dtypes[promoted].size);
  default: return promoted;
  }
}

base_dtype fusion_result_type(const fusion_operator *row, base_dtype type) {
  if (row->gives == FUSION_GIVES_PART) return base_dtype_part(type);
  if (row->gives == FUSION_GIVES_WHOLE) return fusion_promote(type, BASE_C64);
  return row->gives == FUSION_GIVES_SAME ? type : (base_dtype)row->gives;
}
