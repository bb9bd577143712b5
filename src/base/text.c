// A growing string.
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(base_text *text, size_t extra) {
  if (text->failed) return false;
  size_t needed = text->length + extra + 1;
  if (needed <= text->capacity) return true;
  size_t capacity = needed < 128 ? 256 : needed * 2;
  char *data = realloc(text->data, capacity);
  if (!data) {
    text->failed = true;
    return false;
  }
  text->data = data;
  text->capacity = capacity;
  return true;
}

void base_text_add_bytes(base_text *text, const void *bytes, size_t count) {
  if (!reserve(text, count)) return;
  if (count) memcpy(text->data + text->length, bytes, count);
  text->length += count;
  text->data[text->length] = '\0';
}

void base_text_add(base_text *text, const char *string) {
  base_text_add_bytes(text, string, strlen(string));
}

void base_text_vprintf(base_text *text, const char *format, va_list args) {
  if (!reserve(text, 64)) return;
  va_list again;
  va_copy(again, args);
  size_t room = text->capacity - text->length;
  int count = vsnprintf(text->data + text->length, room, format, args);
  if (count < 0) {
    text->failed = true;
  } else if ((size_t)count < room) {
    text->length += (size_t)count;
  } else if (reserve(text, (size_t)count)) {
    text->length += (size_t)vsnprintf(text->data + text->length, (size_t)count + 1, format, again);
  }
  va_end(again);
}

void base_text_printf(base_text *text, const char *format, ...) {
  va_list args;
  va_start(args, format);
  base_text_vprintf(text, format, args);
  va_end(args);
}

void base_text_add_c_string(base_text *text, const char *string) {
  base_text_add(text, "\"");
  for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
    // '?' is escaped because two of them can start a trigraph.
    bool plain = *at >= ' ' && *at < 127 && !strchr("\"\\?", *at);
    if (plain)
      base_text_add_bytes(text, at, 1);
    else
      base_text_printf(text, "\\%03o", *at);
  }
  base_text_add(text, "\"");
}

char *base_text_take(base_text *text) {
  base_text_add(text, "");
  char *data = text->failed ? NULL : text->data;
  if (!data) free(text->data);
  *text = (base_text){0};
  return data;
}

void base_text_free(base_text *text) {
  free(text->data);
  *text = (base_text){0};
}
