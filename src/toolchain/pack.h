// Packs: compiled code, under keys that are the same on every machine. This is the file's format,
// and what one or more such files hold once they are read. packed.h finds things in them.
#ifndef TOOLCHAIN_PACK_H
#define TOOLCHAIN_PACK_H

#include "base/array.h"
#include "base/text.h"
#include "toolchain/target.h"

enum { TC_RELEASE_SIZE = 24, TC_PACK_MOST_BYTES = 1 << 30 };

// What kernels were compiled for. Tiles are planned for the last two, so a GPU needs that much.
typedef struct {
  tc_target target;
  uint32_t nvrtc;      // 13020 for 13.2, as a driver numbers its versions; 0 for a processor
  uint32_t capability; // 80
  uint32_t max_shared; // bytes for a block
  uint32_t is_listed;  // it was asked for by name, and does not merely come with one that was
} tc_machine;

typedef enum {
  TC_ITEM_PROGRAM, // a variant of a Lua kernel
  TC_ITEM_SAMPLE,  // sizes for which the compiler makes such a variant that has premises
  TC_ITEM_MODULE,  // what NVRTC made of CUDA C++
  TC_ITEM_REFUSAL, // or why it made nothing
  TC_ITEM_TUNING,
  TC_ITEM_MARK, // has no bytes: says that an expression's kernels are there
  TC_ITEM_KINDS
} tc_item_kind;

typedef struct tc_pack_file tc_pack_file;

// Items of one key can stand in for each other, and their `detail` tells them apart.
typedef struct {
  tc_cache_key key;
  uint64_t detail;
  uint64_t id; // the abi_program's that is compiled into the code, or 0
  tc_item_kind kind;
  const char *arch, *name; // for people
  const char *symbol;      // the program's entry, or ""
  const void *bytes;       // aligned to 16, with a NUL after them
  size_t size;
  // The code of a program or a module may be left in its file, and then has no `bytes`.
  struct {
    const tc_pack_file *file;
    uint64_t offset;
    tc_cache_key seal;
  } place;
} tc_item;

// Start from {0}.
typedef struct tc_pack {
  BASE_ARRAY(tc_machine) machines;
  BASE_ARRAY(tc_item) items;
  BASE_ARRAY(void *) blocks; // from malloc; the items point into them
  tc_pack_file *files;       // a list
} tc_pack;

void tc_pack_free(tc_pack *pack);

// Each adds a whole file's contents to `pack`, or none of them. `release` is this one's MW_VERSION,
// and a sound pack of any other is BASE_UNAVAILABLE. The file stays open until `pack` is freed.
bool tc_pack_read(tc_pack *pack, const char *path, const char *release, base_error *error);
bool tc_pack_read_memory(tc_pack *pack, const void *bytes, size_t size, const char *release,
                         base_error *error);

// A copy from malloc of an item's bytes, with a NUL after them. It fails if the file that they are
// in has been written to since it was read.
void *tc_pack_fetch(const tc_item *item, base_error *error);

// The hash with which a file ends, given all that comes before it.
tc_cache_key tc_pack_seal(const void *bytes, size_t size);

// Replaces the file at `path`, whole or not at all. Writers of one path must take turns.
bool tc_pack_write(const tc_pack *pack, const char *path, const char *release, base_error *error);

// Each copies what it is given, and is false if out of memory. An item replaces its equal in key
// and detail, and must have its `bytes`.
bool tc_pack_add_machine(tc_pack *pack, const tc_machine *machine);
bool tc_pack_add(tc_pack *pack, const tc_item *item);

// The next item of that key after `after`, which is NULL at first.
const tc_item *tc_pack_next(const tc_pack *pack, tc_cache_key key, const tc_item *after);
// The item of that key and detail, or NULL.
const tc_item *tc_pack_find(const tc_pack *pack, tc_cache_key key, uint64_t detail);

#endif
