// Reads and writes Python's strings and tuples.
#include "formats/literal.h"

#include <inttypes.h>
#include <string.h>

enum { LAST_CHARACTER = 0x10ffff, FIRST_SURROGATE = 0xd800, LAST_SURROGATE = 0xdfff };
enum { BYTE_SURROGATES = 0xdc00 }; // plus a byte from 0x80 up

// Each letter that may follow a backslash, and then what it stands for.
static const char escapes[] = "\\\\''\"\"n\nr\rt\t";

static void skip_space(format_cursor *c) {
  while (c->at < c->end && (*c->at == ' ' || (*c->at >= '\t' && *c->at <= '\r'))) c->at++;
}

bool format_take(format_cursor *c, const char *text) {
  skip_space(c);
  size_t length = strlen(text);
  if ((size_t)(c->end - c->at) < length || memcmp(c->at, text, length) != 0) return false;
  c->at += length;
  return true;
}

bool format_malformed(format_cursor *c, const char *wanted) {
  return base_fail(c->error, BASE_INVALID, "the .npy header is malformed: expected %s", wanted);
}

bool format_expect(format_cursor *c, const char *text) {
  return format_take(c, text) ||
         base_fail(c->error, BASE_INVALID, "the .npy header is malformed: expected '%s'", text);
}

static bool take_quote(format_cursor *c) {
  return format_take(c, "'") || format_take(c, "\"") || format_take(c, "u'") ||
         format_take(c, "u\""); // as Python 2 wrote it
}

bool format_has_string(format_cursor *c) {
  format_cursor ahead = *c;
  return take_quote(&ahead);
}

bool format_take_word(format_cursor *c, char word[static 32]) {
  if (!take_quote(c)) return format_malformed(c, "a string");
  char quote = c->at[-1];
  int length = 0;
  while (c->at < c->end && *c->at != quote && *c->at >= ' ' && *c->at <= '~' && length < 31)
    word[length++] = *c->at++;
  word[length] = '\0';
  return (c->at < c->end && *c->at++ == quote) || format_malformed(c, "the end of a string");
}

static void add_character(base_text *text, uint32_t code) {
  bool is_byte = code < 0x80 || (code >= BYTE_SURROGATES + 0x80 && code <= BYTE_SURROGATES + 0xff);
  int more = is_byte ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  uint8_t bytes[4] = {(uint8_t)(is_byte ? code : 0xff80U >> more | code >> 6 * more)};
  for (int i = 1; i <= more; i++) bytes[i] = 0x80 | (code >> 6 * (more - i) & 0x3f);
  base_text_add_bytes(text, bytes, (size_t)more + 1);
}

// After a backslash.
static bool take_escape(format_cursor *c, uint32_t *code) {
  static const char hexadecimal[] = "0123456789abcdef0123456789ABCDEF";
  int letter = c->at < c->end ? *c->at++ : '\0';
  for (const char *escape = escapes; *escape; escape += 2) {
    *code = (uint32_t)escape[1];
    if (*escape == letter) return true;
  }
  int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (!digits || c->end - c->at < digits) return false;
  for (*code = 0; digits > 0; digits--) {
    const char *digit = memchr(hexadecimal, *c->at++, sizeof hexadecimal - 1);
    if (!digit) return false;
    *code = *code << 4 | (uint32_t)(digit - hexadecimal) % 16;
  }
  return *code <= LAST_CHARACTER;
}

bool format_take_text(format_cursor *c, base_text *text) {
  if (!take_quote(c)) return format_malformed(c, "a string");
  base_text_add(text, "");
  for (char quote = c->at[-1]; c->at < c->end;) {
    uint32_t code = (uint8_t)*c->at++;
    if (code == (uint32_t)quote) return !text->failed || base_fail_memory(c->error);
    if (code >= 0x80 && c->is_utf8) code += BYTE_SURROGATES;
    if (code == '\\' && !take_escape(c, &code)) return format_malformed(c, "an escape sequence");
    add_character(text, code);
  }
  return format_malformed(c, "the end of a string");
}

static bool take_length(format_cursor *c, int64_t *length) {
  skip_space(c);
  const char *start = c->at;
  for (*length = 0; c->at < c->end && *c->at >= '0' && *c->at <= '9'; c->at++)
    if (__builtin_mul_overflow(*length, 10, length) ||
        __builtin_add_overflow(*length, *c->at - '0', length))
      return base_fail(c->error, BASE_INVALID, "the shape in the .npy header is too large");
  if (c->at == start) return format_malformed(c, "the length of an axis");
  format_take(c, "L"); // as Python 2 wrote it
  return true;
}

bool format_fail_rank(base_error *error) {
  return base_fail(error, BASE_INVALID, "it has more than %d axes", BASE_MAX_RANK);
}

bool format_take_shape(format_cursor *c, int64_t shape[BASE_MAX_UNFOLDED_RANK], int *rank) {
  if (!format_take(c, "(")) return format_malformed(c, "a tuple");
  while (!format_take(c, ")")) {
    if (*rank == BASE_MAX_UNFOLDED_RANK) return format_fail_rank(c->error);
    if (!take_length(c, &shape[(*rank)++])) return false;
    if (!format_take(c, ",")) return format_expect(c, ")");
  }
  return true;
}

// Takes a character of UTF-8 from a C string, or else one byte, as its surrogate.
static uint32_t take_character(const char **text) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  const uint8_t *bytes = (const uint8_t *)(*text)++;
  if (*bytes < 0x80) return *bytes;
  int more = *bytes >= 0xf0 ? 3 : *bytes >= 0xe0 ? 2 : 1, taken = 0;
  uint32_t code = *bytes & 0x3fU >> more;
  while (taken < more && (bytes[taken + 1] & 0xc0) == 0x80)
    code = code << 6 | (bytes[++taken] & 0x3f);
  bool is_valid = *bytes >= 0xc0 && *bytes < 0xf8 && taken == more && code >= least[more] &&
                  code <= LAST_CHARACTER && (code < FIRST_SURROGATE || code > LAST_SURROGATE);
  *text += is_valid ? more : 0;
  return is_valid ? code : (uint32_t)BYTE_SURROGATES + *bytes;
}

static void add_quoted(base_text *out, uint32_t code, char quote) {
  enum { NO_BREAK_SPACE = 0xa0, SOFT_HYPHEN = 0xad };
  bool is_other_quote = (code == '\'' || code == '"') && code != (uint32_t)quote;
  for (const char *escape = escapes; *escape && !is_other_quote; escape += 2) {
    if ((uint32_t)escape[1] != code) continue;
    base_text_printf(out, "\\%c", *escape);
    return;
  }
  if (code < ' ' || (code > '~' && code <= NO_BREAK_SPACE) || code == SOFT_HYPHEN)
    base_text_printf(out, "\\x%02x", code);
  else if (code >= FIRST_SURROGATE && code <= LAST_SURROGATE)
    base_text_printf(out, "\\u%04x", code);
  else
    add_character(out, code);
}

void format_add_text(base_text *out, const char *text) {
  const char *quote = strchr(text, '\'') && !strchr(text, '"') ? "\"" : "'";
  base_text_add(out, quote);
  while (*text) add_quoted(out, take_character(&text), *quote);
  base_text_add(out, quote);
}

void format_add_shape(base_text *out, const int64_t *shape, int rank) {
  base_text_add(out, "(");
  for (int axis = 0; axis < rank; axis++)
    base_text_printf(out, "%s%" PRId64, axis ? ", " : "", shape[axis]);
  base_text_add(out, rank == 1 ? ",)" : ")");
}

bool format_narrow_to_latin1(base_text *text) {
  for (const char *at = text->data; *at;)
    if (take_character(&at) > UINT8_MAX) return false;
  text->length = 0;
  for (const char *at = text->data; *at;) text->data[text->length++] = (char)take_character(&at);
  text->data[text->length] = '\0';
  return true;
}
