// Splits PTX into tokens, in the same way under every locale.
#include "toolchain/ptx_token.h"

#include <string.h>

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || (c && strchr("_$%", c));
}

static const char *skip_blanks(const char *at) {
  for (;;) {
    at += strspn(at, " \t\n\v\f\r");
    if (at[0] == '/' && at[1] == '/') {
      at += strcspn(at, "\n");
    } else if (at[0] == '/' && at[1] == '*') {
      const char *end = strstr(at + 2, "*/");
      at = end ? end + 2 : at + strlen(at);
    } else {
      return at;
    }
  }
}

tc_token tc_next(tc_token previous) {
  const char *start = skip_blanks(previous.text + previous.length), *end = start + (*start != 0);
  if (*start == '"') {
    end += strcspn(end, "\"\n");
    end += *end == '"';
  } else if (*start == '.' || in_word(*start)) {
    while (in_word(*end)) end++;
  }
  return (tc_token){start, (int)(end - start)};
}

tc_token tc_next_outer(tc_token previous) {
  tc_token t = previous;
  int depth = 0;
  do {
    t = tc_next(t);
    depth += (tc_is(t, "{") || tc_is(t, "(")) - (tc_is(t, "}") || tc_is(t, ")"));
  } while (t.length > 0 && depth > 0);
  return t;
}

bool tc_same(tc_token a, tc_token b) {
  return a.length == b.length && memcmp(a.text, b.text, (size_t)a.length) == 0;
}

bool tc_is(tc_token t, const char *word) { return tc_same(t, (tc_token){word, (int)strlen(word)}); }

bool tc_starts(tc_token t, const char *prefix) {
  return strncmp(t.text, prefix, strlen(prefix)) == 0;
}

bool tc_is_name(tc_token t) { return in_word(*t.text) && !is_digit(*t.text); }
