// Splits PTX into tokens.
#include "sim/ptx/parser.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void stop(sim_parser *parser) {
  parser->failed = true;
  parser->token = (sim_token){.text = parser->end, .line = parser->token.line};
}

void sim_parse_fail(sim_parser *parser, const char *format, ...) {
  if (parser->failed) return;
  char reason[256];
  va_list args;
  va_start(args, format);
  (void)vsnprintf(reason, sizeof reason, format, args);
  va_end(args);
  base_fail_at(parser->error, BASE_COMPILE, parser->name, parser->token.line, "%s", reason);
  stop(parser);
}

void sim_parse_fail_memory(sim_parser *parser) {
  if (!parser->failed) base_fail_memory(parser->error);
  stop(parser);
}

void sim_parse_map_set(sim_parser *parser, sim_map *map, uint64_t key, uint32_t value) {
  if (!sim_map_set(map, key, value)) sim_parse_fail_memory(parser);
}

int sim_shown_length(const sim_token *token) {
  return token->length < 80 ? (int)token->length : 80;
}

static char peek(const sim_parser *parser, const char *at, int ahead) {
  return parser->end - at > ahead ? at[ahead] : '\0';
}

// An ASCII letter in lower case. No other character becomes a letter, or NUL.
static int lower(char c) { return c | ('a' - 'A'); }

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_letter(char c) {
  return (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || c == '$' || c == '%';
}

// 16 if it is not a digit in any base.
static unsigned digit_value(char c) {
  if (is_digit(c)) return (unsigned)(c - '0');
  return lower(c) >= 'a' && lower(c) <= 'f' ? (unsigned)(lower(c) - 'a' + 10) : 16;
}

static const char *skip_space(sim_parser *parser, const char *at) {
  for (bool in_comment = false; at < parser->end; at++) {
    if (*at == '\n') {
      parser->token.line++;
    } else if (in_comment) {
      if (*at == '*' && peek(parser, at, 1) == '/') {
        in_comment = false;
        at++;
      }
    } else if (*at == '/' && peek(parser, at, 1) == '*') {
      in_comment = true;
      at++;
    } else if (*at == '/' && peek(parser, at, 1) == '/') {
      while (at + 1 < parser->end && at[1] != '\n') at++;
    } else if ((unsigned char)*at > ' ') {
      break;
    }
  }
  return at;
}

static const char *scan_digits(const sim_parser *parser, const char *at, unsigned base,
                               uint64_t *value) {
  for (*value = 0; digit_value(peek(parser, at, 0)) < base; at++)
    *value = *value * base + digit_value(*at);
  return at;
}

// By hand, because strtod follows the host's locale. NVRTC itself writes floats in hexadecimal.
static const char *scan_decimal(sim_parser *parser, const char *at) {
  long double digits = 0, scale = 0;
  for (; is_digit(peek(parser, at, 0)); at++) digits = digits * 10 + (*at - '0');
  if (peek(parser, at, 0) == '.')
    for (at++; is_digit(peek(parser, at, 0)); at++, scale--) digits = digits * 10 + (*at - '0');
  if (lower(peek(parser, at, 0)) == 'e') {
    char sign = peek(parser, at, 1);
    uint64_t exponent;
    bool has_sign = sign == '-' || sign == '+';
    at = scan_digits(parser, at + (has_sign ? 2 : 1), 10, &exponent);
    scale += sign == '-' ? -(long double)exponent : (long double)exponent;
  }
  long double value = scale < 0 ? digits / powl(10, -scale) : digits * powl(10, scale);
  parser->token.kind = SIM_TOKEN_DOUBLE;
  parser->token.value = sim_float_bits(SIM_F64, (double)value, SIM_NEAREST);
  return at;
}

static const char *scan_number(sim_parser *parser, const char *at) {
  int prefix = *at == '0' ? lower(peek(parser, at, 1)) : 0;
  parser->token.kind = SIM_TOKEN_INTEGER;
  if (prefix == 'f' || prefix == 'd') {
    parser->token.kind = prefix == 'f' ? SIM_TOKEN_SINGLE : SIM_TOKEN_DOUBLE;
    return scan_digits(parser, at + 2, 16, &parser->token.value);
  }
  const char *end;
  if (prefix == 'x' || prefix == 'b')
    end = scan_digits(parser, at + 2, prefix == 'x' ? 16 : 2, &parser->token.value);
  else
    end = scan_digits(parser, at, *at == '0' ? 8 : 10, &parser->token.value);
  char next = peek(parser, end, 0);
  if (next == '.' || lower(next) == 'e') return scan_decimal(parser, at);
  return next == 'U' ? end + 1 : end;
}

static const char *scan_word(const sim_parser *parser, const char *at, bool may_have_dots) {
  for (;; at++) {
    char c = peek(parser, at, 0);
    if (c == ':' && peek(parser, at, 1) == ':')
      at++;
    else if (!is_letter(c) && !is_digit(c) && !(may_have_dots && c == '.'))
      return at;
  }
}

static const char *scan_string(const sim_parser *parser, const char *at) {
  for (at++; at < parser->end && *at != '\n'; at++) {
    if (*at == '"') return at + 1;
    if (*at == '\\' && at + 1 < parser->end) at++;
  }
  return NULL;
}

void sim_next_token(sim_parser *parser) {
  sim_token *token = &parser->token;
  const char *at = skip_space(parser, token->text + token->length), *end = at;
  *token = (sim_token){.text = at, .line = token->line};
  if (at == parser->end) return;
  if (is_digit(*at)) {
    end = scan_number(parser, at);
  } else if (is_letter(*at) || *at == '.') {
    token->kind = *at == '.' ? SIM_TOKEN_DIRECTIVE : SIM_TOKEN_WORD;
    end = scan_word(parser, at + 1, *at != '.');
  } else if (*at == '"') {
    token->kind = SIM_TOKEN_STRING;
    end = scan_string(parser, at);
  } else {
    token->kind = SIM_TOKEN_PUNCTUATION;
    end++;
  }
  if (end)
    token->length = (size_t)(end - at);
  else
    sim_parse_fail(parser, "unfinished string");
}

bool sim_at(const sim_parser *parser, const char *text) {
  return parser->token.length && *parser->token.text == *text &&
         parser->token.length == strlen(text) &&
         !memcmp(parser->token.text, text, parser->token.length);
}

bool sim_accept(sim_parser *parser, const char *text) {
  bool found = sim_at(parser, text);
  if (found) sim_next_token(parser);
  return found;
}

static void expected(sim_parser *parser, const char *quote, const char *what) {
  if (parser->token.kind == SIM_TOKEN_END)
    sim_parse_fail(parser, "expected %s%s%s before the end of the text", quote, what, quote);
  else
    sim_parse_fail(parser, "expected %s%s%s before '%.*s'", quote, what, quote,
                   sim_shown_length(&parser->token), parser->token.text);
}

void sim_expect(sim_parser *parser, const char *text) {
  if (!sim_accept(parser, text)) expected(parser, "'", text);
}

sim_token sim_expect_name(sim_parser *parser) {
  if (parser->token.kind != SIM_TOKEN_WORD) expected(parser, "", "a name");
  sim_token name = parser->token;
  sim_next_token(parser);
  return name;
}

uint64_t sim_expect_integer(sim_parser *parser, uint64_t limit) {
  if (parser->token.kind != SIM_TOKEN_INTEGER) expected(parser, "", "an integer");
  if (parser->token.value > limit)
    sim_parse_fail(parser, "%.*s is past the limit of %llu", sim_shown_length(&parser->token),
                   parser->token.text, (unsigned long long)limit);
  uint64_t value = parser->token.value;
  sim_next_token(parser);
  return value;
}

void sim_skip_past(sim_parser *parser, const char *text) {
  while (parser->token.kind != SIM_TOKEN_END && !sim_at(parser, text)) sim_next_token(parser);
  sim_expect(parser, text);
}
