// The intrinsics, as an enumeration and a table, both made from intrinsics.def.
#ifndef COMPILER_INTRINSICS_H
#define COMPILER_INTRINSICS_H

typedef enum {
#define INTRINSIC(name, group, params, cuda, doc) INTRINSIC_##name,
#include "compiler/intrinsics.def"
  INTRINSIC_COUNT
} compiler_intrinsic;

// The first COMPILER_CORE_INTRINSICS rows are the core set.
enum { COMPILER_CORE_INTRINSICS = 46 };

typedef struct {
  const char *name, *group;
  const char *params; // as the manual shows them; optional ones are in brackets
  const char *cuda, *doc;
} compiler_intrinsic_info;

extern const compiler_intrinsic_info compiler_intrinsics[INTRINSIC_COUNT];

#endif
