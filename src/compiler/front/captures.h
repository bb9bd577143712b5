// The host's values that a compiled kernel depends on, as a userdata that a launch can check.
// Its user value is a table of anchors: every value that a guard names, by number.
#ifndef COMPILER_FRONT_CAPTURES_H
#define COMPILER_FRONT_CAPTURES_H

#include "compiler/compiler.h"

// Enough of a Lua value to tell whether another is the same. Anchoring keeps a pointer unique.
typedef struct {
  int type; // a LUA_T*, or CAPTURES_INTEGER
  union {
    int64_t bits;
    const void *pointer;
  };
} captures_identity;

enum { CAPTURES_INTEGER = LUA_NUMTYPES };
enum { CAPTURES_MAX_KINDS = 8 }; // of guard

typedef struct {
  int64_t first, count;
  captures_identity identities[];
} captures_list;

typedef struct {
  enum {
    CAPTURES_UPVALUE,   // number `key` of the function `holder`
    CAPTURES_FIELD,     // holder[key], raw
    CAPTURES_METATABLE, // of `holder`
    CAPTURES_LENGTH,    // its raw length
    CAPTURES_KEYS,      // how many keys it has
    CAPTURES_ELEMENTS,  // whether its numeric keys hold just what the captures_list `key` does
  } kind;
  int holder, key, name; // anchors
  bool hidden;           // any buffer or param of type `arg` will do
  compiler_arg arg;
  captures_identity expected;
} captures_guard;

typedef struct {
  int count;
  captures_guard guards[];
} captures;

captures_identity captures_identity_of(lua_State *L, int index);

// Pushes the value that a guard watches.
void captures_read(lua_State *L, int anchors, const captures_guard *guard);

#endif
