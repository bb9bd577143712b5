// A pack's file:
//
//   "MOONPACK", the release     an envelope, which every release must keep, so that a pack of
//   ...                         another can be told from a damaged one
//   a hash of all that
//
// Inside it are the counts, the machines, and the items. Each of those is a record, three C strings
// and its bytes, and each of these three parts is padded with zeros to a multiple of 16. Numbers
// are little-endian, as on every processor that we run on.
#include "toolchain/pack.h"

#include "toolchain/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { UNIT = 16 };

static const char MAGIC[8] = {'M', 'O', 'O', 'N', 'P', 'A', 'C', 'K'};

typedef struct {
  char magic[sizeof MAGIC], release[TC_RELEASE_SIZE];
} envelope;

typedef struct {
  uint64_t machines, items;
} counts;

typedef struct {
  tc_cache_key key;
  uint64_t detail, id, size;
  uint32_t kind, strings_size;
} record;

_Static_assert(sizeof(envelope) % UNIT == 0 && sizeof(record) % UNIT == 0 &&
                   sizeof(tc_machine) % UNIT == 0,
               "the parts of a pack keep their alignment");

void tc_pack_free(tc_pack *pack) {
  for (uint32_t i = 0; i < pack->blocks.count; i++) free(pack->blocks.items[i]);
  free((void *)pack->blocks.items);
  free(pack->machines.items);
  free(pack->items.items);
  free(pack->seals.items);
  *pack = (tc_pack){0};
}

const tc_item *tc_pack_next(const tc_pack *pack, tc_cache_key key, const tc_item *after) {
  for (size_t i = after ? (size_t)(after - pack->items.items) + 1 : 0; i < pack->items.count; i++)
    if (tc_cache_key_equal(pack->items.items[i].key, key)) return &pack->items.items[i];
  return NULL;
}

const tc_item *tc_pack_find(const tc_pack *pack, tc_cache_key key, uint64_t detail) {
  const tc_item *item = NULL;
  while ((item = tc_pack_next(pack, key, item)) && item->detail != detail) continue;
  return item;
}

bool tc_pack_add_machine(tc_pack *pack, const tc_machine *machine) {
  for (uint32_t i = 0; i < pack->machines.count; i++) {
    tc_machine *known = &pack->machines.items[i];
    if (memcmp(&known->target, &machine->target, sizeof known->target) != 0 ||
        known->max_shared != machine->max_shared)
      continue;
    known->is_listed |= machine->is_listed;
    if (machine->nvrtc > known->nvrtc) known->nvrtc = machine->nvrtc;
    return true;
  }
  return BASE_APPEND(pack->machines, *machine);
}

static tc_cache_key seal_of(const void *bytes, size_t size) {
  tc_cache_key seal = {0};
  tc_cache_key_add(&seal, bytes, size);
  return seal;
}

// With at least one zero.
static size_t padded(size_t size) { return (size / UNIT + 1) * UNIT; }

static void put_padded(base_text *out, const void *bytes, size_t size) {
  base_text_add_bytes(out, bytes, size);
  base_text_add_bytes(out, (char[UNIT]){0}, padded(size) - size);
}

static void put_item(base_text *out, const tc_item *item) {
  base_text strings = {0};
  base_text_printf(&strings, "%s%c%s%c%s", item->arch, 0, item->name, 0, item->symbol);
  record head = {item->key, item->detail, item->id, item->size, item->kind, strings.length};
  base_text_add_bytes(out, &head, sizeof head);
  if (!strings.failed) put_padded(out, strings.data, strings.length);
  put_padded(out, item->bytes, item->size);
  out->failed |= strings.failed;
  base_text_free(&strings);
}

typedef struct {
  const char *at, *end;
} reader;

// NULL if there are not so many bytes.
static const void *take(reader *in, uint64_t size) {
  if (size > (size_t)(in->end - in->at)) return NULL;
  in->at += size;
  return in->at - size;
}

static const char *take_padded(reader *in, uint64_t size) {
  const char *bytes = size < TC_PACK_MOST_BYTES ? take(in, padded(size)) : NULL;
  return bytes && !bytes[size] ? bytes : NULL;
}

static bool take_item(reader *in, tc_item *item) {
  const record *head = take(in, sizeof *head);
  const char *arch = head ? take_padded(in, head->strings_size) : NULL;
  const char *bytes = arch ? take_padded(in, head->size) : NULL;
  if (!bytes || head->kind >= TC_ITEM_KINDS) return false;
  const char *last = arch + head->strings_size, *name = arch + strlen(arch) + 1;
  const char *symbol = name <= last ? name + strlen(name) + 1 : name;
  *item = (tc_item){head->key, head->detail, head->id, head->kind, arch,
                    name,      symbol,       bytes,    head->size};
  return symbol <= last;
}

bool tc_pack_add(tc_pack *pack, const tc_item *item) {
  base_text block = {0};
  put_item(&block, item);
  if (block.failed || !BASE_RESERVE(pack->items, pack->items.count + 1) ||
      !BASE_APPEND(pack->blocks, block.data)) {
    base_text_free(&block);
    return false;
  }
  tc_item *place = (tc_item *)tc_pack_find(pack, item->key, item->detail);
  return take_item(&(reader){block.data, block.data + block.length},
                   place ? place : &pack->items.items[pack->items.count++]);
}

static bool fail_damaged(const char *name, base_error *error) {
  return base_fail(error, BASE_INVALID, "%s is damaged or incomplete; make the pack again", name);
}

static bool check_envelope(const char *name, const char *bytes, size_t size, const char *release,
                           base_error *error) {
  if (size < sizeof MAGIC || memcmp(bytes, MAGIC, sizeof MAGIC) != 0)
    return base_fail(error, BASE_INVALID, "%s is not a pack, or its start is damaged", name);
  if (size < sizeof(envelope) + sizeof(tc_cache_key)) return fail_damaged(name, error);
  tc_cache_key seal = seal_of(bytes, size - sizeof seal);
  if (memcmp(&seal, bytes + size - sizeof seal, sizeof seal) != 0) return fail_damaged(name, error);
  const char *maker = ((const envelope *)bytes)->release;
  return strncmp(maker, release, TC_RELEASE_SIZE) == 0 ||
         base_fail(error, BASE_UNAVAILABLE,
                   "%s is passed over: it was made by Moonwarp %.*s, and this is %s", name,
                   TC_RELEASE_SIZE, maker, release);
}

static bool take_contents(tc_pack *pack, const char *name, reader in, base_error *error) {
  const counts *many = take(&in, sizeof *many);
  size_t most = (size_t)(in.end - in.at) / UNIT;
  if (!many || many->machines > most || many->items > most) return fail_damaged(name, error);
  const tc_machine *machines = take(&in, many->machines * sizeof *machines);
  if (!machines) return fail_damaged(name, error);
  for (size_t i = 0; i < many->machines; i++)
    if (!memchr(machines[i].target.arch, 0, sizeof machines->target.arch))
      return fail_damaged(name, error);
  if (!BASE_RESERVE(pack->machines, pack->machines.count + many->machines) ||
      !BASE_RESERVE(pack->items, pack->items.count + many->items) ||
      !BASE_RESERVE(pack->blocks, pack->blocks.count + 1))
    return base_fail_memory(error);
  for (size_t i = 0; i < many->items; i++)
    if (!take_item(&in, &pack->items.items[pack->items.count + i]))
      return fail_damaged(name, error);
  pack->items.count += many->items;
  for (size_t i = 0; i < many->machines; i++) tc_pack_add_machine(pack, &machines[i]);
  return true;
}

// It takes the bytes, which are from malloc. A pack that has been read before adds nothing.
static bool take_pack(tc_pack *pack, const char *name, char *bytes, size_t size,
                      const char *release, base_error *error) {
  bool is_sound = check_envelope(name, bytes, size, release, error), is_new = is_sound;
  tc_cache_key seal = {0};
  if (is_sound) memcpy(&seal, bytes + size - sizeof seal, sizeof seal);
  for (uint32_t i = 0; is_new && i < pack->seals.count; i++)
    is_new = !tc_cache_key_equal(pack->seals.items[i], seal);
  if (is_new) {
    reader in = {bytes + sizeof(envelope), bytes + size - sizeof seal};
    is_new = is_sound =
        (BASE_RESERVE(pack->seals, pack->seals.count + 1) || base_fail_memory(error)) &&
        take_contents(pack, name, in, error);
  }
  if (!is_new) {
    free(bytes);
    return is_sound;
  }
  pack->blocks.items[pack->blocks.count++] = bytes;
  pack->seals.items[pack->seals.count++] = seal;
  return true;
}

static char *make_room(const char *name, uint64_t size, base_error *error) {
  if (size > TC_PACK_MOST_BYTES) {
    base_fail(error, BASE_INVALID, "%s is too large for a pack, which has at most 1 GiB", name);
    return NULL;
  }
  char *bytes = malloc(size + 1);
  if (!bytes) base_fail_memory(error);
  return bytes;
}

bool tc_pack_read_memory(tc_pack *pack, const void *bytes, size_t size, const char *release,
                         base_error *error) {
  const char *name = "the pack in memory";
  char *copy = make_room(name, size, error);
  return copy && take_pack(pack, name, memcpy(copy, bytes, size), size, release, error);
}

// All of it is read, so that nothing that later becomes of the file can matter.
bool tc_pack_read(tc_pack *pack, const char *path, const char *release, base_error *error) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat file;
  char *bytes = NULL;
  if (fd < 0 || fstat(fd, &file) != 0)
    base_fail(error, BASE_INVALID, "cannot read the pack %s: %s", path, strerror(errno));
  else if (!S_ISREG(file.st_mode))
    base_fail(error, BASE_INVALID, "cannot read the pack %s: it is not a file", path);
  else
    bytes = make_room(path, (uint64_t)file.st_size, error);
  size_t size = bytes ? (size_t)file.st_size : 0;
  if (bytes && !tc_read_all(fd, bytes, size)) {
    free(bytes);
    bytes = NULL;
    fail_damaged(path, error);
  }
  if (fd >= 0) close(fd);
  return bytes && take_pack(pack, path, bytes, size, release, error);
}

static bool replace_file(const char *path, const base_text *contents, base_error *error) {
  char draft[TC_CACHE_PATH_SIZE + 16];
  snprintf(draft, sizeof draft, "%.*s.%d", TC_CACHE_PATH_SIZE, path, (int)getpid());
  int fd = tc_above_stdio(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  bool done = fd >= 0 && tc_write_all(fd, contents->data, contents->length) && fsync(fd) == 0;
  if (fd >= 0) done = close(fd) == 0 && done && rename(draft, path) == 0;
  if (done) return true;
  base_fail(error, BASE_DEVICE, "cannot write the pack %s: %s", path, strerror(errno));
  if (fd >= 0) unlink(draft);
  return false;
}

bool tc_pack_write(const tc_pack *pack, const char *path, const char *release, base_error *error) {
  base_text out = {0};
  envelope head = {0};
  memcpy(head.magic, MAGIC, sizeof MAGIC);
  snprintf(head.release, sizeof head.release, "%s", release);
  base_text_add_bytes(&out, &head, sizeof head);
  base_text_add_bytes(&out, &(counts){pack->machines.count, pack->items.count}, sizeof(counts));
  for (uint32_t i = 0; i < pack->machines.count; i++)
    base_text_add_bytes(&out, &pack->machines.items[i], sizeof(tc_machine));
  for (uint32_t i = 0; i < pack->items.count; i++) put_item(&out, &pack->items.items[i]);
  tc_cache_key seal = seal_of(out.data, out.length);
  base_text_add_bytes(&out, &seal, sizeof seal);
  bool done = out.failed ? base_fail_memory(error)
              : out.length > TC_PACK_MOST_BYTES
                  ? base_fail(error, BASE_INVALID, "%s would pass the limit of 1 GiB", path)
                  : replace_file(path, &out, error);
  base_text_free(&out);
  return done;
}
