// Parses JSON with Jansson, and walks the result.
#include "formats/json.h"

#include "formats/library.h"

#include <jansson.h>
#include <stdlib.h>

// clang-format off
#define CALLS(X)                                                                                   \
  X(json_loadb) X(json_delete) X(json_object_iter) X(json_object_iter_next)                        \
  X(json_object_iter_key) X(json_object_iter_value) X(json_array_size) X(json_array_get)           \
  X(json_integer_value) X(json_real_value) X(json_string_value) X(json_string_length)
// clang-format on
FORMAT_LIBRARY(CALLS, "Jansson", "libjansson4", "libjansson.so.4");

struct format_json {
  calls lib;
  json_t *root;
};

bool format_json_advance(format_json_place *place, char c) {
  bool is_escaped = place->after_backslash;
  place->after_backslash = place->in_string && !is_escaped && c == '\\';
  if (c == '"' && !is_escaped) place->in_string = !place->in_string;
  if (!place->in_string) place->depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  return place->depth <= FORMAT_JSON_MAX_DEPTH;
}

static bool parse(format_json *json, const char *text, size_t length, base_error *error) {
  enum { FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL };
  format_json_place place = {0};
  for (size_t at = 0; at < length && place.depth >= 0; at++)
    if (!format_json_advance(&place, text[at]))
      return base_fail(error, BASE_INVALID, "the JSON nests more than %d deep",
                       FORMAT_JSON_MAX_DEPTH);
  if (!format_library_load(&library, &json->lib, error)) return false;
  json_error_t problem;
  json->root = json->lib.json_loadb(text, length, FLAGS, &problem);
  if (!json->root && json_error_code(&problem) == json_error_numeric_overflow)
    json->root = json->lib.json_loadb(text, length, FLAGS | JSON_DECODE_INT_AS_REAL, &problem);
  if (json->root) return true;
  if (!problem.text[0]) return base_fail_memory(error);
  return base_fail(error, BASE_INVALID, "the JSON is not valid, at line %d, column %d: %s",
                   problem.line, problem.column, problem.text);
}

format_json *format_json_parse(const char *text, size_t length, base_error *error) {
  format_json *json = malloc(sizeof *json);
  if (json ? parse(json, text, length, error) : base_fail_memory(error)) return json;
  free(json);
  return NULL;
}

static format_json_value describe(const calls *lib, const json_t *node) {
  switch (json_typeof(node)) {
  case JSON_NULL: return (format_json_value){.kind = FORMAT_JSON_NULL};
  case JSON_FALSE:
  case JSON_TRUE: return (format_json_value){FORMAT_JSON_BOOLEAN, .integer = json_is_true(node)};
  case JSON_INTEGER:
    return (format_json_value){FORMAT_JSON_INTEGER, .integer = lib->json_integer_value(node)};
  case JSON_REAL: return (format_json_value){FORMAT_JSON_REAL, .real = lib->json_real_value(node)};
  case JSON_STRING:
    return (format_json_value){FORMAT_JSON_STRING, .string = lib->json_string_value(node),
                               .length = lib->json_string_length(node)};
  default: return (format_json_value){.kind = FORMAT_JSON_CONTAINER};
  }
}

// It recurses at most FORMAT_JSON_MAX_DEPTH deep. What is no array, or no object, counts as empty.
static void visit(const calls *lib, json_t *node, const format_json_visitor *visitor) {
  format_json_value value = describe(lib, node);
  visitor->value(visitor->user, &value);
  for (size_t i = 0; i < lib->json_array_size(node); i++) {
    visit(lib, lib->json_array_get(node, i), visitor);
    visitor->member(visitor->user, NULL, i);
  }
  for (void *at = lib->json_object_iter(node); at; at = lib->json_object_iter_next(node, at)) {
    visit(lib, lib->json_object_iter_value(at), visitor);
    visitor->member(visitor->user, lib->json_object_iter_key(at), 0);
  }
}

void format_json_visit(const format_json *json, const format_json_visitor *visitor) {
  visit(&json->lib, json->root, visitor);
}

void format_json_free(format_json *json) {
  if (json) json->lib.json_delete(json->root);
  free(json);
}
