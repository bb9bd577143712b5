// Regular expressions. PCRE2 is on nearly every system, since grep needs it, but its header is not,
// so the little that we use of its interface is declared here.
#include "formats/regex.h"

#include "formats/library.h"

#include <stdint.h>
#include <stdlib.h>

void *pcre2_compile_8(const char *pattern, size_t length, uint32_t options, int *status,
                      size_t *offset, void *context);
void pcre2_code_free_8(void *code);
void *pcre2_match_data_create_8(uint32_t pairs, void *context);
void pcre2_match_data_free_8(void *match);
int pcre2_match_8(const void *code, const char *text, size_t length, size_t start, uint32_t options,
                  void *match, void *context);
size_t *pcre2_get_ovector_pointer_8(void *match);
int pcre2_get_error_message_8(int status, char *message, size_t size);

enum {
  PCRE2_NOTEMPTY = 1 << 2,
  PCRE2_UCP = 1 << 17,
  PCRE2_UTF = 1 << 19,
  PCRE2_NEVER_BACKSLASH_C = 1 << 20,
  PCRE2_NO_UTF_CHECK = 1 << 30,
  PCRE2_ERROR_NOMATCH = -1,
  PCRE2_ERROR_NOMEMORY = -48,
  PCRE2_ERROR_HEAP_FAILED = 121,
  MESSAGE_SIZE = 256,
};

// clang-format off
#define CALLS(X)                                                                                   \
  X(pcre2_compile_8) X(pcre2_code_free_8) X(pcre2_match_data_create_8) X(pcre2_match_data_free_8)  \
  X(pcre2_match_8) X(pcre2_get_ovector_pointer_8) X(pcre2_get_error_message_8)
// clang-format on
FORMAT_LIBRARY(CALLS, "PCRE2", "libpcre2-8-0", "libpcre2-8.so.0");

struct format_regex {
  calls lib;
  void *code, *match;
};

static bool fail(const calls *lib, const char *what, int status, base_error *error) {
  if (status == PCRE2_ERROR_NOMEMORY || status == PCRE2_ERROR_HEAP_FAILED)
    return base_fail_memory(error);
  char message[MESSAGE_SIZE] = "";
  lib->pcre2_get_error_message_8(status, message, sizeof message);
  return base_fail(error, BASE_INVALID, "%s: %s", what, message);
}

static bool compile(format_regex *regex, const char *pattern, size_t length, base_error *error) {
  enum { OPTIONS = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C };
  const calls *lib = &regex->lib;
  if (!format_library_load(&library, &regex->lib, error)) return false;
  int status = 0;
  size_t offset = 0;
  regex->code = lib->pcre2_compile_8(pattern, length, OPTIONS, &status, &offset, NULL);
  if (!regex->code) return fail(lib, "the regular expression is not valid", status, error);
  regex->match = lib->pcre2_match_data_create_8(1, NULL);
  return regex->match || base_fail_memory(error);
}

format_regex *format_regex_compile(const char *pattern, size_t length, base_error *error) {
  format_regex *regex = calloc(1, sizeof *regex);
  if (regex ? compile(regex, pattern, length, error) : base_fail_memory(error)) return regex;
  format_regex_free(regex);
  return NULL;
}

// The first search checks all of the text for UTF-8. To check it at each would take quadratic time.
bool format_regex_each(format_regex *regex, const char *text, size_t length,
                       void (*found)(void *user, const char *match, size_t length), void *user,
                       base_error *error) {
  const calls *lib = &regex->lib;
  const size_t *ends = lib->pcre2_get_ovector_pointer_8(regex->match);
  for (size_t at = 0;; at = ends[1]) {
    uint32_t options = PCRE2_NOTEMPTY | (at ? PCRE2_NO_UTF_CHECK : 0);
    int status = lib->pcre2_match_8(regex->code, text, length, at, options, regex->match, NULL);
    if (status == PCRE2_ERROR_NOMATCH) return true;
    if (status < 0) return fail(lib, "cannot search the text", status, error);
    if (ends[0] < at || ends[1] <= ends[0])
      return base_fail(error, BASE_INVALID, "\\K has moved a match's start outside the match");
    found(user, text + ends[0], ends[1] - ends[0]);
  }
}

void format_regex_free(format_regex *regex) {
  if (regex && regex->match) regex->lib.pcre2_match_data_free_8(regex->match);
  if (regex && regex->code) regex->lib.pcre2_code_free_8(regex->code);
  free(regex);
}
