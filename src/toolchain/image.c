// The headers of cubins and fatbins, and the top-level declarations of PTX.
#include "toolchain/image.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"

tc_image_kind tc_image_kind_of(const void *bytes, size_t size) {
  if (size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0) return TC_IMAGE_CUBIN;
  return size >= 4 && memcmp(bytes, FATBIN_MAGIC, 4) == 0 ? TC_IMAGE_FATBIN : TC_IMAGE_PTX;
}

static bool fits(uint64_t offset, uint64_t length, size_t size) {
  return offset <= size && length <= size - offset;
}

static bool is_whole_cubin(const char *bytes, size_t size) {
  Elf64_Ehdr header;
  if (size < sizeof header) return false;
  memcpy(&header, bytes, sizeof header);
  if (header.e_machine != EM_CUDA || header.e_shentsize != sizeof(Elf64_Shdr) ||
      !fits(header.e_shoff, (uint64_t)header.e_shnum * sizeof(Elf64_Shdr), size) ||
      !fits(header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize, size))
    return false;
  for (size_t i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr section;
    memcpy(&section, bytes + header.e_shoff + i * sizeof section, sizeof section);
    // Some of NVIDIA's own section types take no room in the file, like SHT_NOBITS.
    bool stored = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
    if (stored && !fits(section.sh_offset, section.sh_size, size)) return false;
  }
  return true;
}

static bool is_whole_fatbin(const char *bytes, size_t size) {
  struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t body_size;
  } header;
  if (size < sizeof header) return false;
  memcpy(&header, bytes, sizeof header);
  return fits(header.header_size, header.body_size, size);
}

bool tc_image_check(const void *bytes, size_t size, base_error *error) {
  switch (tc_image_kind_of(bytes, size)) {
  case TC_IMAGE_CUBIN:
    return is_whole_cubin(bytes, size) || base_fail(error, BASE_INVALID, "not a whole cubin");
  case TC_IMAGE_FATBIN:
    return is_whole_fatbin(bytes, size) || base_fail(error, BASE_INVALID, "not a whole fatbin");
  case TC_IMAGE_PTX: break;
  }
  if (memmem(bytes, size, ".version", strlen(".version"))) return true;
  return base_fail(error, BASE_INVALID, "not PTX, a cubin or a fatbin");
}

typedef struct {
  const char *text;
  int length; // 0 at the end
} token;

static bool in_word(char c) { return isalnum((unsigned char)c) || (c && strchr("_$%", c)); }

static const char *skip_blanks(const char *at) {
  for (;;) {
    while (isspace((unsigned char)*at)) at++;
    if (at[0] == '/' && at[1] == '/') {
      at += strcspn(at, "\n");
    } else if (at[0] == '/' && at[1] == '*') {
      const char *end = strstr(at + 2, "*/");
      at = end ? end + 2 : at + strlen(at);
    } else {
      return at;
    }
  }
}

// A word, a word after a dot, a string, or one other character.
static token next(token previous) {
  const char *start = skip_blanks(previous.text + previous.length), *end = start + (*start != 0);
  if (*start == '"') {
    end += strcspn(end, "\"\n");
    end += *end == '"';
  } else if (*start == '.' || in_word(*start)) {
    while (in_word(*end)) end++;
  }
  return (token){start, (int)(end - start)};
}

static bool is(token t, const char *word) {
  return strlen(word) == (size_t)t.length && memcmp(t.text, word, (size_t)t.length) == 0;
}

// The next token that is outside all braces and parentheses.
static token next_outer(token t) {
  int depth = 0;
  do {
    t = next(t);
    depth += (is(t, "{") || is(t, "(")) - (is(t, "}") || is(t, ")"));
  } while (t.length > 0 && depth > 0);
  return t;
}

void tc_ptx_kernels(const char *ptx, base_text *symbols) {
  for (token t = next((token){ptx, 0}); t.length > 0; t = next_outer(t)) {
    if (!is(t, ".entry")) continue;
    t = next(t);
    base_text_printf(symbols, "%.*s\n", t.length, t.text);
  }
}

static bool starts(token t, const char *prefix) {
  return strncmp(t.text, prefix, strlen(prefix)) == 0;
}

void tc_ptx_variables(const char *ptx, base_text *symbols) {
  token previous = {ptx, 0};
  for (token t = next(previous); t.length > 0; previous = t, t = next_outer(t)) {
    if ((!is(t, ".global") && !is(t, ".const")) || is(previous, ".extern")) continue;
    while (t.length > 0 && (!in_word(*t.text) || isdigit((unsigned char)*t.text)))
      t = next_outer(t);
    if (!starts(t, "$") && !starts(t, "__cudart_") && !starts(t, "__unnamed_"))
      base_text_printf(symbols, "%.*s\n", t.length, t.text);
  }
}

bool tc_ptx_uses(const char *ptx, const char *symbol) {
  const char *declaration = strstr(ptx, symbol);
  return declaration && strstr(declaration + 1, symbol);
}

// Takes in one token of a parameter's declaration, such as `.param .align 8 .b8 name[16]`.
static void refine(tc_slot *slot, token t) {
  if (is(t, "[")) {
    slot->kind = TC_SLOT_ARRAY;
    slot->size *= (uint32_t)strtoul(next(t).text, NULL, 0);
  } else if (t.length > 2 && t.text[0] == '.' && isdigit((unsigned char)t.text[2])) {
    char letter = t.text[1];
    slot->kind = letter == 'f' ? TC_SLOT_FLOAT : letter == 'b' ? TC_SLOT_BITS : TC_SLOT_INTEGER;
    slot->size = (uint32_t)strtoul(t.text + 2, NULL, 10) / 8;
  }
}

// The kernel's `.entry`, or the end.
static token find_kernel(const char *ptx, const char *symbol) {
  token t = next((token){ptx, 0});
  while (t.length > 0 && !(is(t, ".entry") && is(next(t), symbol))) t = next_outer(t);
  return t;
}

bool tc_ptx_has_kernel(const char *ptx, const char *symbol) {
  return find_kernel(ptx, symbol).length > 0;
}

bool tc_ptx_slots(const char *ptx, const char *symbol, tc_slots *slots) {
  token t = next(next(find_kernel(ptx, symbol)));
  if (!is(t, "(") || is(next(t), ")")) return true;
  tc_slot slot = {0};
  while (t.length > 0 && !is(t, ")")) {
    t = next(t);
    refine(&slot, t);
    if (!is(t, ",") && !is(t, ")")) continue;
    if (!BASE_APPEND(*slots, slot)) return false;
    slot = (tc_slot){0};
  }
  return true;
}
