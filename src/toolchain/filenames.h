// Carries file names through NVRTC unchanged. Left alone, it puts the working folder in front of a
// relative name, and a name with a double quote makes PTX that the assembler cannot parse.
#ifndef TOOLCHAIN_FILENAMES_H
#define TOOLCHAIN_FILENAMES_H

#include "base/text.h"

// Appends the value of the string literal whose opening quote is at `at`, and returns its end.
const char *tc_read_literal(const char *at, base_text *value);

// Appends `source` with the name in each of its #line directives disguised.
void tc_disguise_names(base_text *out, const char *source);

// Appends a #line directive for the file `name` if that name needs a disguise. `folder` is the one
// that NVRTC works in, or "" if it has no name.
void tc_disguise_main_name(base_text *out, const char *name, const char *folder);

// Appends `ptx` with the true names in its .file lines, odd bytes as octal escapes. `main_name` is
// the name that the program was given.
void tc_restore_ptx_names(base_text *out, const char *ptx, const char *main_name,
                          const char *folder);

// Appends a compiler log with the true names, and with "file(12):" spelled "file:12:".
void tc_restore_log_names(base_text *out, const char *log);

#endif
