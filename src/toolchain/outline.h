// The variables and functions of PTX that NVRTC wrote, and what its code does with them.
#ifndef TOOLCHAIN_OUTLINE_H
#define TOOLCHAIN_OUTLINE_H

#include "base/array.h"
#include "toolchain/ptx_token.h"

// The tokens from `start` up to `end`, a place in the same text.
typedef struct {
  const char *start, *end;
} tc_stretch;

// A variable that the PTX defines in global or constant memory.
typedef struct {
  tc_token name;
  tc_stretch whole;       // its declaration, with the semicolon
  tc_stretch initializer; // from the equals sign to before the semicolon; or empty
  bool is_constant;
  bool is_compilers;   // a string literal or a table, which no program can name or change
  bool is_used;        // by code, or by another variable's initializer
  bool is_reached;     // see tc_outline_reach
  bool holds_function; // its initializer names a function, or a variable of which this is true
} tc_variable;

typedef struct {
  tc_token name;
  tc_stretch body; // inside the braces; empty for a prototype
  bool is_reached;
} tc_function;

// It points into the PTX.
typedef struct {
  const char *ptx;
  BASE_ARRAY(tc_variable) variables;
  BASE_ARRAY(tc_function) functions;
} tc_outline;

// False if out of memory. Either way it is to be freed.
bool tc_outline_read(tc_outline *outline, const char *ptx);
void tc_outline_free(tc_outline *outline);

// NULL if there is none of that name.
tc_variable *tc_outline_variable(const tc_outline *outline, tc_token name);

bool tc_mentions(tc_stretch stretch, tc_token name);

// Marks the functions and variables that a kernel names, and those that they name in turn.
void tc_outline_reach(tc_outline *outline, tc_token kernel);

// Whether reached code takes a function's address, or calls through one.
bool tc_outline_has_function_pointers(const tc_outline *outline);

typedef enum {
  TC_WRITE,   // it is stored to, or its address leaves the function
  TC_POINTER, // its address becomes a pointer, in code or in an initializer
  TC_CALL,    // an address that was loaded from it, at any remove, is called
} tc_use;

// Whether a variable has such a use. It follows addresses only through each function's registers.
bool tc_outline_has_use(const tc_outline *outline, tc_token variable, tc_use use);

#endif
