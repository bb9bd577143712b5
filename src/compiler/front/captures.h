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
// Kinds of place: a guard's kind, or CAPTURES_STEP plus a step's source.
enum { CAPTURES_STEP = 8, CAPTURES_MAX_KINDS = 16 };
enum { CAPTURES_MAX_STEPS = 2048 };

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
    CAPTURES_PLAIN,     // the hash of its plain copy, by the C function `key`
  } kind;
  int holder, key, name; // anchors
  bool hidden;           // any buffer or param of type `arg` will do
  compiler_arg arg;
  captures_identity expected;
} captures_guard;

// Where a step finds its value. Steps count from 1, and `holder` is the one that found the table.
enum {
  STEP_ARGUMENT,  // the script's argument number `holder`, from 0
  STEP_FIELD,     // holder[key], raw
  STEP_METATABLE, // of `holder`
  STEP_LENGTH,    // its raw length
  STEP_KEYS,      // how many keys it has
  STEP_FLOATS,    // whether it has a float, or has a table that does
  STEP_AGAIN,     // `holder` itself, for one more test
};

// What that value must be.
enum {
  STEP_TABLE,    // any table
  STEP_ELEMENT,  // the same, but one with a COMPILER_PLAIN_COPY is replaced by that copy
  STEP_CONSTANT, // `expected`, which has the anchor `other` unless it is nil, a number or a boolean
  STEP_EARLIER,  // the table of step `other`
  STEP_HIDDEN,   // of `type`; it is argument `other`
  STEP_SCALAR,   // of `type`, and of no further use
};

// One read from an argument: see argument.c.
typedef struct {
  uint8_t source, test;
  bool differs; // it must not be that constant or earlier table
  bool widens;  // an integer that it finds is replaced by that float
  int holder, other;
  int key, name; // anchors
  compiler_arg type;
  captures_identity expected;
} captures_step;

typedef struct {
  int count, step_count;
  compiler_sources sources;
  captures_step *steps; // after the guards
  captures_guard guards[];
} captures;

// A number for what is read from an anchored table. It is negative, and so apart from the places of
// upvalues, which are addresses.
static inline lua_Integer captures_place(int kind, int table, int key) {
  return -(((lua_Integer)table << 32 | key) * CAPTURES_MAX_KINDS + kind);
}

captures_identity captures_identity_of(lua_State *L, int index);

// Pushes a table's metatable, or nil. For a matrix's row that is the class of its vectors, which
// its real metatable `__stands_for`: see moonwarp/matrix.lua.
static inline void captures_push_metatable(lua_State *L, int table) {
  if (!lua_getmetatable(L, table)) {
    lua_pushnil(L);
    return;
  }
  lua_pushliteral(L, "__stands_for");
  if (lua_rawget(L, -2) == LUA_TTABLE) lua_copy(L, -1, -2);
  lua_pop(L, 1);
}

// Pushes the value that a guard watches.
void captures_read(lua_State *L, int anchors, const captures_guard *guard);

// If the value on top of the stack is an integer, makes it a float.
static inline void captures_widen(lua_State *L) {
  if (!lua_isinteger(L, -1)) return;
  lua_Number number = lua_tonumber(L, -1);
  lua_pop(L, 1);
  lua_pushnumber(L, number);
}

// Pushes the value that a step finds, given the stack index of its holder.
void captures_take_step(lua_State *L, int anchors, const captures_step *step, int holder);

#endif
