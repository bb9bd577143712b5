// Python's literals, as far as a .npy header has them.
#ifndef FORMATS_LITERAL_H
#define FORMATS_LITERAL_H

#include "base/text.h"
#include "base/trailing.h"

typedef struct {
  const char *at, *end;
  bool is_utf8; // else the text is Latin-1
  base_error *error;
} format_cursor;

// Each steps over any spaces first.

// Takes `text` if it comes next.
bool format_take(format_cursor *c, const char *text);
// The same, but it fails if it does not.
bool format_expect(format_cursor *c, const char *text);
// Whether a string comes next.
bool format_has_string(format_cursor *c);
// Appends the next string, as UTF-8. A lone surrogate that stands for a byte becomes that byte.
bool format_take_text(format_cursor *c, base_text *text);
// Takes a short string of printable ASCII.
bool format_take_word(format_cursor *c, char word[static 32]);
// Appends a tuple of lengths to the `*rank` that `shape` has.
bool format_take_shape(format_cursor *c, int64_t shape[BASE_MAX_UNFOLDED_RANK], int *rank);

// Each fails, and returns false.
bool format_malformed(format_cursor *c, const char *wanted);
bool format_fail_rank(base_error *error);

// Each appends what Python's `repr` gives, in UTF-8. A byte that is not UTF-8 becomes a lone
// surrogate, as it does in a file's name.
void format_add_text(base_text *out, const char *text);
void format_add_shape(base_text *out, const int64_t *shape, int rank);

// Rewrites UTF-8 as Latin-1, if that can hold it.
bool format_narrow_to_latin1(base_text *text);

#endif
