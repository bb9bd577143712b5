// The headers of cubins and fatbins, and the kernels of PTX.
#include "toolchain/image.h"

#include "toolchain/ptx_token.h"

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

void tc_ptx_kernels(const char *ptx, base_text *symbols) {
  for (tc_token t = tc_next((tc_token){ptx, 0}); t.length > 0; t = tc_next_outer(t)) {
    if (!tc_is(t, ".entry")) continue;
    t = tc_next(t);
    base_text_printf(symbols, "%.*s\n", t.length, t.text);
  }
}

// Takes in one token of a parameter's declaration, such as `.param .align 8 .b8 name[16]`.
static void refine(tc_slot *slot, tc_token t) {
  if (tc_is(t, "[")) {
    slot->kind = TC_SLOT_ARRAY;
    slot->size *= (uint32_t)strtoul(tc_next(t).text, NULL, 0);
  } else if (t.length > 2 && t.text[0] == '.' && t.text[2] >= '0' && t.text[2] <= '9') {
    char letter = t.text[1];
    slot->kind = letter == 'f' ? TC_SLOT_FLOAT : letter == 'b' ? TC_SLOT_BITS : TC_SLOT_INTEGER;
    slot->size = (uint32_t)strtoul(t.text + 2, NULL, 10) / 8;
  }
}

// The kernel's `.entry`, or the end.
static tc_token find_kernel(const char *ptx, const char *symbol) {
  tc_token t = tc_next((tc_token){ptx, 0});
  while (t.length > 0 && !(tc_is(t, ".entry") && tc_is(tc_next(t), symbol))) t = tc_next_outer(t);
  return t;
}

bool tc_ptx_has_kernel(const char *ptx, const char *symbol) {
  return find_kernel(ptx, symbol).length > 0;
}

bool tc_ptx_slots(const char *ptx, const char *symbol, tc_slots *slots) {
  tc_token t = tc_next(tc_next(find_kernel(ptx, symbol)));
  if (!tc_is(t, "(") || tc_is(tc_next(t), ")")) return true;
  tc_slot slot = {0};
  while (t.length > 0 && !tc_is(t, ")")) {
    t = tc_next(t);
    refine(&slot, t);
    if (!tc_is(t, ",") && !tc_is(t, ")")) continue;
    if (!BASE_APPEND(*slots, slot)) return false;
    slot = (tc_slot){0};
  }
  return true;
}
