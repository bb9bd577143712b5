// The table of intrinsics.
#include "compiler/intrinsics.h"

#include <stdio.h>
#include <string.h>

#define FIELDS(...) .lowering = LOWER_##__VA_ARGS__

const compiler_intrinsic compiler_intrinsics[] = {
#define INTRINSIC(name, least, most, lowering, group, params, cuda, doc)                           \
  {#name, least, most, FIELDS lowering, .manual = {group, params, cuda, doc}},
#include "compiler/intrinsics.def"
};

const int compiler_intrinsic_count = sizeof compiler_intrinsics / sizeof *compiler_intrinsics;

const compiler_intrinsic *compiler_find_intrinsic(const char *name) {
  for (int i = 0; i < compiler_intrinsic_count; i++)
    if (strcmp(compiler_intrinsics[i].name, name) == 0) return &compiler_intrinsics[i];
  return NULL;
}

bool compiler_has_own_event(const compiler_intrinsic *row) {
  return !row->operators[0] || strcmp(row->operators[0] + strlen("__"), row->name) != 0;
}

const char *compiler_advise_method(const compiler_intrinsic *row,
                                   char text[COMPILER_ADVICE_BYTES]) {
  const char *first = row->operators[0], *second = row->operators[1];
  snprintf(text, COMPILER_ADVICE_BYTES, "define the method '%s' for it%s%s%s%s", row->name,
           first ? ", or " : "", first ? first : "", second ? " and " : "", second ? second : "");
  return text;
}
