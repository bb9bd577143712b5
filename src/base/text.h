// A growing string. Running out of memory is remembered, so a writer checks once, at the end.
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>

// Start from {0}. After any append that did not fail, `data` ends in a NUL.
typedef struct {
  char *data;
  size_t length, capacity;
  bool failed;
} base_text;

void base_text_add(base_text *text, const char *string);
void base_text_add_bytes(base_text *text, const void *bytes, size_t count);
void base_text_printf(base_text *text, const char *format, ...) BASE_PRINTF(2, 3);
void base_text_vprintf(base_text *text, const char *format, va_list args) BASE_PRINTF(2, 0);

// Appends `string` as a C string literal, quotes included, whatever bytes it holds.
void base_text_add_c_string(base_text *text, const char *string);

// Hands over the string, to be freed with free(), and empties `text`. NULL if an append failed.
char *base_text_take(base_text *text);

void base_text_free(base_text *text);

#endif
