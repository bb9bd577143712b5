// Splits PTX into tokens.
#include "sim/ptx/parser.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void stop(sim_parser *p) {
  p->failed = true;
  p->token = (sim_token){.text = p->end, .line = p->token.line};
}

void sim_parse_fail(sim_parser *p, const char *format, ...) {
  if (p->failed) return;
  char reason[256];
  va_list args;
  va_start(args, format);
  (void)vsnprintf(reason, sizeof reason, format, args);
  va_end(args);
  base_fail(p->error, BASE_COMPILE, "%s:%d: %s", p->name, p->token.line, reason);
  stop(p);
}

void sim_parse_fail_memory(sim_parser *p) {
  if (!p->failed) base_fail_memory(p->error);
  stop(p);
}

void sim_remember(sim_parser *p, sim_map *map, uint64_t key, uint32_t value) {
  if (!sim_map_set(map, key, value)) sim_parse_fail_memory(p);
}

int sim_shown(const sim_token *token) { return token->length < 80 ? (int)token->length : 80; }

static char peek(const sim_parser *p, const char *at, int ahead) {
  return p->end - at > ahead ? at[ahead] : '\0';
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_letter(char c) {
  return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$' || c == '%';
}

static unsigned digit_value(char c) {
  if (is_digit(c)) return (unsigned)(c - '0');
  return (c | 32) >= 'a' && (c | 32) <= 'f' ? (unsigned)((c | 32) - 'a' + 10) : 16;
}

static const char *skip_space(sim_parser *p, const char *at) {
  for (bool in_comment = false; at < p->end; at++) {
    if (*at == '\n') {
      p->token.line++;
    } else if (in_comment) {
      if (*at == '*' && peek(p, at, 1) == '/') in_comment = false, at++;
    } else if (*at == '/' && peek(p, at, 1) == '*') {
      in_comment = true, at++;
    } else if (*at == '/' && peek(p, at, 1) == '/') {
      while (at + 1 < p->end && at[1] != '\n') at++;
    } else if ((unsigned char)*at > ' ') {
      break;
    }
  }
  return at;
}

static const char *scan_digits(const sim_parser *p, const char *at, unsigned base,
                               uint64_t *value) {
  for (*value = 0; digit_value(peek(p, at, 0)) < base; at++)
    *value = *value * base + digit_value(*at);
  return at;
}

// By hand, because strtod follows the host's locale. NVRTC itself writes floats in hexadecimal.
static const char *scan_decimal(sim_parser *p, const char *at) {
  long double digits = 0, scale = 0;
  for (; is_digit(peek(p, at, 0)); at++) digits = digits * 10 + (*at - '0');
  if (peek(p, at, 0) == '.')
    for (at++; is_digit(peek(p, at, 0)); at++, scale--) digits = digits * 10 + (*at - '0');
  if ((peek(p, at, 0) | 32) == 'e') {
    char sign = peek(p, at, 1);
    uint64_t exponent;
    at = scan_digits(p, at + 1 + (sign == '-' || sign == '+'), 10, &exponent);
    scale += sign == '-' ? -(long double)exponent : (long double)exponent;
  }
  long double value = scale < 0 ? digits / powl(10, -scale) : digits * powl(10, scale);
  p->token.kind = SIM_TOKEN_DOUBLE;
  p->token.value = sim_real_bits(SIM_F64, (double)value, SIM_NEAREST);
  return at;
}

static const char *scan_number(sim_parser *p, const char *at) {
  int prefix = *at == '0' ? peek(p, at, 1) | 32 : 0;
  p->token.kind = SIM_TOKEN_INTEGER;
  if (prefix == 'f' || prefix == 'd') {
    p->token.kind = prefix == 'f' ? SIM_TOKEN_SINGLE : SIM_TOKEN_DOUBLE;
    return scan_digits(p, at + 2, 16, &p->token.value);
  }
  const char *end = prefix == 'x' || prefix == 'b'
                        ? scan_digits(p, at + 2, prefix == 'x' ? 16 : 2, &p->token.value)
                        : scan_digits(p, at, prefix ? 8 : 10, &p->token.value);
  if (peek(p, end, 0) == '.' || (peek(p, end, 0) | 32) == 'e') return scan_decimal(p, at);
  return end + (peek(p, end, 0) == 'U');
}

static const char *scan_word(const sim_parser *p, const char *at, bool dots) {
  for (;; at++) {
    char c = peek(p, at, 0);
    if (c == ':' && peek(p, at, 1) == ':')
      at++;
    else if (!is_letter(c) && !is_digit(c) && !(dots && c == '.'))
      return at;
  }
}

static const char *scan_string(const sim_parser *p, const char *at) {
  for (at++; at < p->end && *at != '\n'; at++) {
    if (*at == '"') return at + 1;
    if (*at == '\\' && at + 1 < p->end) at++;
  }
  return NULL;
}

void sim_next(sim_parser *p) {
  sim_token *token = &p->token;
  const char *at = skip_space(p, token->text + token->length), *end = at;
  *token = (sim_token){.text = at, .line = token->line};
  if (at == p->end) return;
  if (is_digit(*at)) {
    end = scan_number(p, at);
  } else if (is_letter(*at) || *at == '.') {
    token->kind = *at == '.' ? SIM_TOKEN_DIRECTIVE : SIM_TOKEN_WORD;
    end = scan_word(p, at + 1, *at != '.');
  } else if (*at == '"') {
    token->kind = SIM_TOKEN_STRING;
    end = scan_string(p, at);
  } else {
    token->kind = SIM_TOKEN_PUNCTUATION;
    end++;
  }
  if (end)
    token->length = (size_t)(end - at);
  else
    sim_parse_fail(p, "unfinished string");
}

bool sim_at(const sim_parser *p, const char *text) {
  return p->token.length && *p->token.text == *text && p->token.length == strlen(text) &&
         !memcmp(p->token.text, text, p->token.length);
}

bool sim_accept(sim_parser *p, const char *text) {
  bool found = sim_at(p, text);
  if (found) sim_next(p);
  return found;
}

static void expected(sim_parser *p, const char *quote, const char *what) {
  if (p->token.kind == SIM_TOKEN_END)
    sim_parse_fail(p, "expected %s%s%s before the end of the text", quote, what, quote);
  else
    sim_parse_fail(p, "expected %s%s%s before '%.*s'", quote, what, quote, sim_shown(&p->token),
                   p->token.text);
}

void sim_expect(sim_parser *p, const char *text) {
  if (!sim_accept(p, text)) expected(p, "'", text);
}

sim_token sim_expect_name(sim_parser *p) {
  if (p->token.kind != SIM_TOKEN_WORD) expected(p, "", "a name");
  sim_token name = p->token;
  sim_next(p);
  return name;
}

uint64_t sim_expect_integer(sim_parser *p, uint64_t limit) {
  if (p->token.kind != SIM_TOKEN_INTEGER) expected(p, "", "an integer");
  if (p->token.value > limit)
    sim_parse_fail(p, "%.*s is past the limit of %llu", sim_shown(&p->token), p->token.text,
                   (unsigned long long)limit);
  uint64_t value = p->token.value;
  sim_next(p);
  return value;
}

void sim_skip_past(sim_parser *p, const char *text) {
  while (p->token.kind != SIM_TOKEN_END && !sim_at(p, text)) sim_next(p);
  sim_expect(p, text);
}
