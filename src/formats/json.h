// Parses JSON with Jansson, and hands its values to a visitor.
#ifndef FORMATS_JSON_H
#define FORMATS_JSON_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// Jansson recurses 2,048 deep before it gives up, which is more than a small stack has room for.
enum { FORMAT_JSON_MAX_DEPTH = 32 };

// Where some JSON has got to. It starts as zeros.
typedef struct {
  int depth;
  bool in_string, after_backslash;
} format_json_place;

// Moves past one character. False if the text now nests too deep.
bool format_json_advance(format_json_place *place, char c);

typedef struct {
  enum {
    FORMAT_JSON_NULL,
    FORMAT_JSON_BOOLEAN,
    FORMAT_JSON_INTEGER,
    FORMAT_JSON_REAL,
    FORMAT_JSON_STRING,
    FORMAT_JSON_CONTAINER
  } kind;
  int64_t integer; // also a boolean's 0 or 1
  double real;
  const char *string;
  size_t length;
} format_json_value;

// `value` gets each value, and a container before its members. `member` follows each member, with
// its key, or with NULL and its place from 0. Either may jump out.
typedef struct {
  void (*value)(void *user, const format_json_value *value);
  void (*member)(void *user, const char *key, size_t place);
  void *user;
} format_json_visitor;

typedef struct format_json format_json;

// NULL after a failure. If any integer passes 64 bits, all numbers are real.
format_json *format_json_parse(const char *text, size_t length, base_error *error);
void format_json_visit(const format_json *json, const format_json_visitor *visitor);
void format_json_free(format_json *json);

#endif
