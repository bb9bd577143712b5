// Finds the matches of a Perl-compatible regular expression in UTF-8 text, with PCRE2.
#ifndef FORMATS_REGEX_H
#define FORMATS_REGEX_H

#include "base/error.h"

#include <stddef.h>

typedef struct format_regex format_regex;

// NULL after a failure.
format_regex *format_regex_compile(const char *pattern, size_t length, base_error *error);
// Calls `found` for each match that is not empty, from left to right. It may jump out.
bool format_regex_each(format_regex *regex, const char *text, size_t length,
                       void (*found)(void *user, const char *match, size_t length), void *user,
                       base_error *error);
void format_regex_free(format_regex *regex);

#endif
