// Reads DWARF from PTX, where a section is written out as `.b8`, `.b32` and `.b64` data.
//
// .debug_info is a tree of entries in prefix order. Each starts with the number of an abbreviation
// in .debug_abbrev, which gives its tag, whether children follow, and the name and form of each of
// its attributes. A 0 ends a list of children.
#include "toolchain/dwarf.h"

#include "toolchain/ptx_token.h"

#include <stdlib.h>
#include <string.h>

enum {
  AT_NAME = 0x03,
  AT_BYTE_SIZE = 0x0b,
  AT_BIT_OFFSET = 0x0c,
  AT_BIT_SIZE = 0x0d,
  AT_UPPER_BOUND = 0x2f,
  AT_COUNT = 0x37,
  AT_MEMBER_LOCATION = 0x38,
  AT_DECLARATION = 0x3c,
  AT_TYPE = 0x49,
};

enum {
  FORM_ADDRESS = 0x01,
  FORM_BLOCK2 = 0x03,
  FORM_BLOCK4 = 0x04,
  FORM_DATA2 = 0x05,
  FORM_DATA4 = 0x06,
  FORM_DATA8 = 0x07,
  FORM_STRING = 0x08,
  FORM_BLOCK = 0x09,
  FORM_BLOCK1 = 0x0a,
  FORM_DATA1 = 0x0b,
  FORM_FLAG = 0x0c,
  FORM_SIGNED = 0x0d,
  FORM_UNSIGNED = 0x0f,
  FORM_REFERENCE_ADDRESS = 0x10,
  FORM_REFERENCE4 = 0x13,
  FORM_SECTION_OFFSET = 0x17,
  FORM_EXPRESSION = 0x18,
  FORM_FLAG_PRESENT = 0x19,
};

enum { OP_PLUS_CONSTANT = 0x23, LATEST_VERSION = 4, ADDRESS_BYTES = 8 };

// Appends the data of a section, given the token that names it. A label's value becomes 0.
static void assemble(tc_token t, base_text *bytes) {
  size_t width = 0;
  for (tc_token before = t; (t = tc_next(t)).length && !tc_is(t, "}"); before = t) {
    bool starts_value = tc_starts(before, ".b") || tc_is(before, ",");
    if (starts_value)
      base_text_add_bytes(bytes, &(uint64_t){strtoull(t.text, NULL, 0)}, width);
    else if (tc_starts(t, ".b"))
      width = tc_is(t, ".b8") ? 1 : tc_is(t, ".b16") ? 2 : tc_is(t, ".b32") ? 4 : 8;
  }
}

static void read_sections(const char *ptx, base_text *abbreviations, base_text *info) {
  for (tc_token t = {ptx, 0}; (t = tc_next_outer(t)).length;) {
    if (tc_is(t, ".debug_abbrev")) assemble(t, abbreviations);
    if (tc_is(t, ".debug_info")) assemble(t, info);
  }
}

// Once it has failed it is at its end, where every number is 0.
typedef struct {
  const char *at, *end;
  bool failed;
} cursor;

static cursor cursor_over(const base_text *bytes) {
  return (cursor){bytes->data, bytes->data + bytes->length, false};
}

static void give_up(cursor *c) { *c = (cursor){c->end, c->end, true}; }

static cursor take_bytes(cursor *c, uint64_t count) {
  if (count > (uint64_t)(c->end - c->at)) give_up(c);
  cursor taken = {c->at, c->failed ? c->at : c->at + count, c->failed};
  c->at = taken.end;
  return taken;
}

static uint64_t take_fixed(cursor *c, size_t size) {
  uint64_t value = 0;
  cursor bytes = take_bytes(c, size);
  if (!bytes.failed) memcpy(&value, bytes.at, size);
  return value;
}

// LEB128: seven bits a byte, the lowest first.
static uint64_t take_varying(cursor *c, bool is_signed) {
  uint64_t value = 0, byte = 0x80;
  unsigned shift = 0;
  for (; byte & 0x80; shift += 7) {
    byte = take_fixed(c, 1);
    if (shift < 64) value |= (byte & 0x7f) << shift;
  }
  return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t take_number(cursor *c) { return take_varying(c, false); }

// The only expression that matters is a member's place: "add this constant".
static uint64_t take_block(cursor *c, uint64_t size) {
  cursor block = take_bytes(c, size);
  return take_fixed(&block, 1) == OP_PLUS_CONSTANT ? take_number(&block) : 0;
}

static uint64_t take_value(cursor *c, uint64_t form) {
  switch (form) {
  case FORM_FLAG_PRESENT: return 1;
  case FORM_DATA1:
  case FORM_FLAG: return take_fixed(c, 1);
  case FORM_DATA2: return take_fixed(c, 2);
  case FORM_DATA4:
  case FORM_REFERENCE4:
  case FORM_SECTION_OFFSET: return take_fixed(c, 4);
  case FORM_DATA8:
  case FORM_ADDRESS:
  case FORM_REFERENCE_ADDRESS: return take_fixed(c, ADDRESS_BYTES);
  case FORM_SIGNED: return take_varying(c, true);
  case FORM_UNSIGNED: return take_number(c);
  case FORM_BLOCK1: return take_block(c, take_fixed(c, 1));
  case FORM_BLOCK2: return take_block(c, take_fixed(c, 2));
  case FORM_BLOCK4: return take_block(c, take_fixed(c, 4));
  case FORM_BLOCK:
  case FORM_EXPRESSION: return take_block(c, take_number(c));
  case FORM_STRING: take_bytes(c, strlen(c->at) + 1); return 0; // a NUL follows the section
  default: give_up(c); return 0;
  }
}

static void take_attribute(cursor *c, uint64_t name, uint64_t form, tc_entry *entry) {
  if (name == AT_NAME && form == FORM_STRING) entry->name = c->at;
  uint64_t value = take_value(c, form);
  switch (name) {
  case AT_BYTE_SIZE: entry->size = value; break;
  case AT_BIT_OFFSET: entry->bit_offset = value; break;
  case AT_BIT_SIZE: entry->bits = value; break;
  case AT_UPPER_BOUND: entry->count = value + 1; break;
  case AT_COUNT: entry->count = value; break;
  case AT_MEMBER_LOCATION: entry->offset = value; break;
  case AT_DECLARATION: entry->is_declaration = value; break;
  case AT_TYPE: entry->type_place = value; break;
  default: break;
  }
}

// Each is at its tag. They are numbered in order, from 1.
typedef BASE_ARRAY(cursor) abbreviation_list;

static bool list_abbreviations(cursor c, abbreviation_list *list) {
  while (take_number(&c) == list->count + 1) {
    if (!BASE_APPEND(*list, c)) return false;
    take_number(&c);
    take_fixed(&c, 1);
    while (take_number(&c)) take_number(&c);
    take_number(&c);
  }
  return true;
}

// Returns whether it has children.
static bool take_entry(cursor *c, cursor abbreviation, tc_entry *entry) {
  entry->tag = (tc_tag)take_number(&abbreviation);
  bool has_children = take_fixed(&abbreviation, 1);
  for (uint64_t name; (name = take_number(&abbreviation));)
    take_attribute(c, name, take_number(&abbreviation), entry);
  return has_children;
}

static bool read_entries(tc_dwarf *dwarf, const abbreviation_list *list, base_error *error) {
  cursor section = cursor_over(&dwarf->bytes), c = take_bytes(&section, take_fixed(&section, 4));
  if (take_fixed(&c, 2) > LATEST_VERSION) give_up(&c);
  take_bytes(&c, 5); // the place of the abbreviations, and the size of an address
  for (uint32_t depth = 0; c.at < c.end;) {
    tc_entry entry = {.name = "", .place = (uint64_t)(c.at - dwarf->bytes.data), .depth = depth};
    uint64_t code = take_number(&c);
    if (code == 0) {
      depth -= depth > 0;
    } else if (code > list->count) {
      give_up(&c);
    } else {
      depth += take_entry(&c, list->items[code - 1], &entry);
      if (!BASE_APPEND(dwarf->entries, entry)) return base_fail_memory(error);
    }
  }
  return !c.failed ||
         base_fail(error, BASE_UNAVAILABLE, "this NVRTC's debugging information cannot be read");
}

static int compare_places(const void *place, const void *entry) {
  uint64_t a = *(const uint64_t *)place, b = ((const tc_entry *)entry)->place;
  return (a > b) - (a < b);
}

// From the last entry back, so that a sibling is found by stepping over the children.
static void link_entries(tc_dwarf *dwarf) {
  tc_entry *first = dwarf->entries.items, *end = first + dwarf->entries.count;
  for (tc_entry *entry = end; entry > first;) {
    const tc_entry *next = entry--;
    entry->type =
        bsearch(&entry->type_place, first, dwarf->entries.count, sizeof *first, compare_places);
    if (next < end && next->depth > entry->depth) entry->child = next;
    while (next < end && next->depth > entry->depth)
      next = next->sibling ? next->sibling : next + 1;
    if (next < end && next->depth == entry->depth) entry->sibling = next;
  }
}

bool tc_dwarf_read(const char *ptx, tc_dwarf *dwarf, base_error *error) {
  base_text abbreviations = {0};
  abbreviation_list list = {0};
  base_text_add(&abbreviations, "");
  base_text_add(&dwarf->bytes, "");
  read_sections(ptx, &abbreviations, &dwarf->bytes);
  bool has_room = !abbreviations.failed && !dwarf->bytes.failed &&
                  list_abbreviations(cursor_over(&abbreviations), &list);
  bool ok = has_room ? read_entries(dwarf, &list, error) : base_fail_memory(error);
  if (ok && dwarf->entries.count) link_entries(dwarf);
  free(list.items);
  base_text_free(&abbreviations);
  return ok;
}

void tc_dwarf_free(tc_dwarf *dwarf) {
  free(dwarf->entries.items);
  base_text_free(&dwarf->bytes);
}
