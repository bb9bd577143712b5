// The libraries that read and write files. Each is loaded when a file needs it, so that other
// scripts do not wait for it to start.
#ifndef FORMATS_LIBRARY_H
#define FORMATS_LIBRARY_H

#include "toolchain/library.h"

typedef struct {
  const char *name, *package; // for the message when it is missing
  const char *files[2];       // its soname, and another that some systems give the same interface
  const tc_import *imports;
  size_t import_count;
} format_library;

// Given a list `CALLS(X)` of a library's functions, declares the struct `calls` of pointers to
// them, and `library`. The other arguments are its name, package and files.
#define FORMAT_POINTER(function) __typeof__(function) *(function);
#define FORMAT_IMPORT(function) {#function, offsetof(calls, function), false},
#define FORMAT_LIBRARY(CALLS, name, package, ...)                                                  \
  typedef struct {                                                                                 \
    CALLS(FORMAT_POINTER)                                                                          \
  } calls;                                                                                         \
  static const tc_import imports[] = {CALLS(FORMAT_IMPORT)};                                       \
  static const format_library library = {                                                          \
      name, package, {__VA_ARGS__}, imports, sizeof imports / sizeof *imports}

// Fills in `calls`. The library then stays loaded.
bool format_library_load(const format_library *library, void *calls, base_error *error);

#endif
