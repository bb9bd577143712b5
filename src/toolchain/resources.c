// Reads a cubin's record of its kernels' resources, and works out how many blocks they allow.
#include "toolchain/resources.h"

#include <elf.h>
#include <string.h>

// The section .nv.info is a list of these, each followed by `size` bytes if its format is SIZED.
typedef struct {
  uint8_t format, attribute;
  uint16_t size;
} record;

enum { SIZED = 4, STACK_BYTES = 0x12, REGISTER_COUNT = 0x2f, ANNOTATIONS = 0x55 };
enum { SPILL = 1 }; // a kind of annotation

static Elf64_Shdr section_at(const char *cubin, size_t index) {
  Elf64_Ehdr header;
  Elf64_Shdr section;
  memcpy(&header, cubin, sizeof header);
  memcpy(&section, cubin + header.e_shoff + index * sizeof section, sizeof section);
  return section;
}

// An empty section if there is none whose name is those two together.
static Elf64_Shdr find_section(const char *cubin, const char *start, const char *rest) {
  Elf64_Ehdr header;
  memcpy(&header, cubin, sizeof header);
  const char *names = cubin + section_at(cubin, header.e_shstrndx).sh_offset;
  for (size_t i = 0; i < header.e_shnum; i++) {
    const char *name = names + section_at(cubin, i).sh_name;
    if (strncmp(name, start, strlen(start)) == 0 && strcmp(name + strlen(start), rest) == 0)
      return section_at(cubin, i);
  }
  return (Elf64_Shdr){0};
}

const void *tc_cubin_section(const void *cubin, const char *start, const char *rest, size_t *size) {
  Elf64_Shdr section = find_section(cubin, start, rest);
  *size = section.sh_size;
  return (const char *)cubin + section.sh_offset;
}

static bool is_symbol(const char *cubin, const Elf64_Shdr *table, size_t index, const char *name) {
  Elf64_Sym symbol;
  if (index >= table->sh_size / sizeof symbol) return false;
  memcpy(&symbol, cubin + table->sh_offset + index * sizeof symbol, sizeof symbol);
  return strcmp(cubin + section_at(cubin, table->sh_link).sh_offset + symbol.st_name, name) == 0;
}

void tc_cubin_resources(const void *cubin, const char *symbol, tc_resources *used) {
  Elf64_Shdr records = find_section(cubin, ".nv.info", "");
  Elf64_Shdr symbols = find_section(cubin, ".symtab", "");
  const char *at = (const char *)cubin + records.sh_offset, *end = at + records.sh_size;
  for (record head; at < end; at += sizeof head + (head.format == SIZED ? head.size : 0)) {
    struct {
      uint32_t symbol;
      int32_t value;
    } entry;
    memcpy(&head, at, sizeof head);
    if (head.format != SIZED || head.size != sizeof entry) continue;
    memcpy(&entry, at + sizeof head, sizeof entry);
    if (!is_symbol(cubin, &symbols, entry.symbol, symbol)) continue;
    if (head.attribute == REGISTER_COUNT) used->registers = entry.value;
    if (head.attribute == STACK_BYTES) used->local_bytes = entry.value;
  }
}

// Annotations of other kinds have other sizes, so the first of those ends the list.
void tc_cubin_spills(const void *cubin, const char *symbol, bool *spills, size_t count) {
  size_t size = 0;
  const char *at = tc_cubin_section(cubin, ".nv.info.", symbol, &size), *end = at + size;
  for (record head; at < end; at += sizeof head + (head.format == SIZED ? head.size : 0)) {
    struct {
      uint32_t kind, address;
    } note;
    memcpy(&head, at, sizeof head);
    if (head.format != SIZED || head.attribute != ANNOTATIONS) continue;
    for (size_t offset = 0; offset + sizeof note <= head.size; offset += sizeof note) {
      memcpy(&note, at + sizeof head + offset, sizeof note);
      if (note.kind != SPILL) break;
      size_t instruction = note.address / TC_INSTRUCTION_BYTES;
      if (instruction < count) spills[instruction] = true;
    }
  }
}

static int least(int a, int b) { return a < b ? a : b; }

static int units(int amount, int unit) { return (amount + unit - 1) / unit; }

// Each quarter of a multiprocessor has 16,384 registers, which a warp takes 256 at a time.
static int warps_by_registers(int registers) {
  return 4 * (16384 / 256 / units(registers > 0 ? 32 * registers : 1, 256));
}

int tc_registers_max_threads(int registers) {
  return least(1024, 32 * warps_by_registers(registers));
}

// A block's shared memory comes in units of 128 bytes, after 1 KiB that the driver keeps.
int tc_resident_blocks(tc_room room, int registers, int threads, int shared_bytes) {
  int warps = least(room.threads / 32, warps_by_registers(registers));
  int each = units(shared_bytes + room.reserved_bytes, 128);
  int by_shared = each ? room.shared_bytes / 128 / each : room.blocks;
  return least(least(room.blocks, by_shared), warps / units(threads, 32));
}
