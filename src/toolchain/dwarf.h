// The debugging information in PTX, as far as it describes types.
#ifndef TOOLCHAIN_DWARF_H
#define TOOLCHAIN_DWARF_H

#include "base/array.h"
#include "base/text.h"

typedef enum {
  TC_TAG_ARRAY = 0x01,
  TC_TAG_CLASS = 0x02,
  TC_TAG_ENUMERATION = 0x04,
  TC_TAG_PARAMETER = 0x05,
  TC_TAG_MEMBER = 0x0d,
  TC_TAG_POINTER = 0x0f,
  TC_TAG_REFERENCE = 0x10,
  TC_TAG_STRUCT = 0x13,
  TC_TAG_TYPEDEF = 0x16,
  TC_TAG_UNION = 0x17,
  TC_TAG_INHERITANCE = 0x1c,
  TC_TAG_SUBRANGE = 0x21,
  TC_TAG_BASE_TYPE = 0x24,
  TC_TAG_CONST = 0x26,
  TC_TAG_SUBPROGRAM = 0x2e,
  TC_TAG_VOLATILE = 0x35,
  TC_TAG_RESTRICT = 0x37,
} tc_tag;

// An entry of the tree. What it does not have is NULL or 0, and its name "".
typedef struct tc_entry {
  const struct tc_entry *type, *child, *sibling;
  tc_tag tag;
  const char *name;
  uint64_t size, count;       // in bytes; and of a subrange, in elements
  uint64_t offset;            // of a member; of a bit-field, that of the `size` bytes around it
  uint64_t bits, bit_offset;  // of a bit-field; the second counts down from the top of those bytes
  bool is_declaration;        // as of a static member
  uint64_t place, type_place; // in the section
  uint32_t depth;
} tc_entry;

// Start from {0}.
typedef struct {
  BASE_ARRAY(tc_entry) entries; // each before its children
  base_text bytes;              // which hold their names
} tc_dwarf;

// Reads what NVRTC writes under -G. Call tc_dwarf_free even if it fails.
bool tc_dwarf_read(const char *ptx, tc_dwarf *dwarf, base_error *error);
void tc_dwarf_free(tc_dwarf *dwarf);

#endif
