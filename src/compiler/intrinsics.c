// The table of intrinsics.
#include "compiler/intrinsics.h"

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
