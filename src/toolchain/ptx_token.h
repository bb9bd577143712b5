// PTX as a series of tokens: enough to find declarations and names, with no grammar.
#ifndef TOOLCHAIN_PTX_TOKEN_H
#define TOOLCHAIN_PTX_TOKEN_H

#include <stdbool.h>

// A word, a word after a dot, a string, or one other character. {ptx, 0} comes before the first.
typedef struct {
  const char *text;
  int length; // 0 at the end
} tc_token;

tc_token tc_next(tc_token previous);

// The next token that is outside all braces and parentheses.
tc_token tc_next_outer(tc_token previous);

bool tc_is(tc_token t, const char *word);
bool tc_same(tc_token a, tc_token b);
bool tc_starts(tc_token t, const char *prefix);

// Whether it is the name of a variable, function, register, label or instruction.
bool tc_is_name(tc_token t);

#endif
