// Makes one image's code use variables that another image holds.
#ifndef TOOLCHAIN_LINK_H
#define TOOLCHAIN_LINK_H

#include "base/text.h"
#include "toolchain/outline.h"

// What becomes of one variable of the PTX.
typedef struct {
  enum {
    TC_OWN,      // it stays as it is
    TC_MIRRORED, // it stays, and is filled from the other's before each launch
    TC_LINKED,   // it goes, and code uses `address` instead
  } kind;
  uint64_t address;
} tc_binding;

// Appends the outline's PTX, changed by one binding for each of its variables.
void tc_link(const tc_outline *outline, const tc_binding *bindings, base_text *out);

#endif
