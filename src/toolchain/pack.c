// A pack's file:
//
//   "MOONPACK", the release     an envelope, which every release must keep, so that a pack of
//   ...                         another can be told from a damaged one
//   a hash of all that
//
// Inside it are the counts, the machines, the items, and last the code. An item is a record, three
// C strings and, unless they are code, its bytes. Strings and bytes are padded with zeros to a
// multiple of 16. Numbers are little-endian, as on every processor that we run on.
//
// A run needs little of the code, and fresh memory costs more than hashing does. So the whole file
// is checked as it goes through one small buffer, and only what precedes the code is kept. Code is
// read again when it is needed, and must then match the hash in its record.
#include "toolchain/pack.h"

#include "toolchain/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { UNIT = 16, PIECE = 64 << 10 }; // the hash takes the file a piece at a time

static const char MAGIC[8] = {'M', 'O', 'O', 'N', 'P', 'A', 'C', 'K'};

typedef struct {
  char magic[sizeof MAGIC], release[TC_RELEASE_SIZE];
} envelope;

typedef struct {
  envelope envelope;
  uint32_t machines, items;
  uint64_t code; // where that starts in the file
} header;

typedef struct {
  tc_cache_key key, seal;
  uint64_t detail, id, size;
  uint32_t kind, strings_size;
} record;

struct tc_pack_file {
  tc_pack_file *next;
  tc_cache_key seal;
  int fd;      // or -1, if `bytes` has all of it
  char *bytes; // its start
  size_t size; // of all of it, less the seal
  char name[];
};

_Static_assert(sizeof(header) % UNIT == 0 && sizeof(record) % UNIT == 0 &&
                   sizeof(tc_machine) % UNIT == 0,
               "the parts of a pack keep their alignment");

static void free_file(tc_pack_file *file) {
  if (file->fd >= 0) close(file->fd);
  free(file->bytes);
  free(file);
}

void tc_pack_free(tc_pack *pack) {
  for (uint32_t i = 0; i < pack->blocks.count; i++) free(pack->blocks.items[i]);
  free((void *)pack->blocks.items);
  free(pack->machines.items);
  free(pack->items.items);
  for (tc_pack_file *first; (first = pack->files); free_file(first)) pack->files = first->next;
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

tc_cache_key tc_pack_seal(const void *bytes, size_t size) {
  tc_cache_key seal = {0};
  for (size_t at = 0; at < size; at += PIECE)
    tc_cache_key_add(&seal, (const char *)bytes + at, size - at < PIECE ? size - at : PIECE);
  return seal;
}

static bool is_code(uint32_t kind) { return kind == TC_ITEM_PROGRAM || kind == TC_ITEM_MODULE; }

// With at least one zero.
static size_t padded(size_t size) { return (size / UNIT + 1) * UNIT; }

static void put_padded(base_text *out, const void *bytes, size_t size) {
  base_text_add_bytes(out, bytes, size);
  base_text_add_bytes(out, (char[UNIT]){0}, padded(size) - size);
}

// `code` may be `out`, and then the code follows its record.
static void put_item(base_text *out, base_text *code, const tc_item *item, const void *bytes) {
  base_text strings = {0};
  base_text_printf(&strings, "%s%c%s%c%s", item->arch, 0, item->name, 0, item->symbol);
  record head = {item->key,     tc_pack_seal(bytes, item->size),
                 item->detail,  item->id,
                 item->size,    item->kind,
                 strings.length};
  base_text_add_bytes(out, &head, sizeof head);
  if (!strings.failed) put_padded(out, strings.data, strings.length);
  put_padded(is_code(item->kind) ? code : out, bytes, item->size);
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

// With no `code`, that is left in the file, at a place which the caller must fill in.
static bool take_item(reader *in, reader *code, tc_item *item) {
  const record *head = take(in, sizeof *head);
  const char *arch = head ? take_padded(in, head->strings_size) : NULL;
  if (!arch || head->kind >= TC_ITEM_KINDS || head->size >= TC_PACK_MOST_BYTES) return false;
  reader *from = is_code(head->kind) ? code : in;
  const char *bytes = from ? take_padded(from, head->size) : NULL;
  const char *last = arch + head->strings_size, *name = arch + strlen(arch) + 1;
  const char *symbol = name <= last ? name + strlen(name) + 1 : name;
  *item = (tc_item){head->key, head->detail, head->id, head->kind, arch,
                    name,      symbol,       bytes,    head->size, {.seal = head->seal}};
  return symbol <= last && (bytes || !from);
}

bool tc_pack_add(tc_pack *pack, const tc_item *item) {
  base_text block = {0};
  put_item(&block, &block, item, item->bytes);
  if (block.failed || !BASE_RESERVE(pack->items, pack->items.count + 1) ||
      !BASE_APPEND(pack->blocks, block.data)) {
    base_text_free(&block);
    return false;
  }
  tc_item *place = (tc_item *)tc_pack_find(pack, item->key, item->detail);
  reader in = {block.data, block.data + block.length};
  return take_item(&in, &in, place ? place : &pack->items.items[pack->items.count++]);
}

static bool fail_damaged(const char *name, base_error *error) {
  return base_fail(error, BASE_INVALID, "%s is damaged or incomplete; make the pack again", name);
}

static bool read_at(int fd, uint64_t offset, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += (size_t)count;
  }
  return true;
}

void *tc_pack_fetch(const tc_item *item, base_error *error) {
  const tc_pack_file *file = item->place.file;
  char *bytes = malloc(item->size + 1);
  if (!bytes) {
    base_fail_memory(error);
    return NULL;
  }
  bytes[item->size] = '\0';
  if (!file) return memcpy(bytes, item->bytes, item->size);
  if (read_at(file->fd, item->place.offset, bytes, item->size) &&
      tc_cache_key_equal(tc_pack_seal(bytes, item->size), item->place.seal))
    return bytes;
  free(bytes);
  base_fail(error, BASE_DEVICE, "%s has been damaged or overwritten since it was opened",
            file->name);
  return NULL;
}

static bool take_items(tc_pack *pack, const tc_pack_file *file, reader in, uint32_t count) {
  uint64_t offset = (uint64_t)(in.end - file->bytes);
  reader code = {in.end, file->fd < 0 ? file->bytes + file->size : in.end};
  for (uint32_t i = 0; i < count; i++) {
    tc_item *item = &pack->items.items[pack->items.count + i];
    if (!take_item(&in, file->fd < 0 ? &code : NULL, item)) return false;
    if (item->bytes) continue;
    item->place.file = file;
    item->place.offset = offset;
    offset += padded(item->size);
  }
  return offset <= file->size;
}

// `kept` is how much of the file is in memory.
static bool take_contents(tc_pack *pack, const tc_pack_file *file, size_t kept, base_error *error) {
  const header *head = (const header *)file->bytes;
  if (kept < sizeof *head || head->code < sizeof *head || head->code > kept)
    return fail_damaged(file->name, error);
  reader in = {file->bytes + sizeof *head, file->bytes + head->code};
  const tc_machine *machines = take(&in, head->machines * sizeof *machines);
  if (!machines || head->items > kept / sizeof(record)) return fail_damaged(file->name, error);
  for (size_t i = 0; i < head->machines; i++)
    if (!memchr(machines[i].target.arch, 0, sizeof machines->target.arch))
      return fail_damaged(file->name, error);
  if (!BASE_RESERVE(pack->machines, pack->machines.count + head->machines) ||
      !BASE_RESERVE(pack->items, pack->items.count + head->items))
    return base_fail_memory(error);
  if (!take_items(pack, file, in, head->items)) return fail_damaged(file->name, error);
  pack->items.count += head->items;
  for (size_t i = 0; i < head->machines; i++) tc_pack_add_machine(pack, &machines[i]);
  return true;
}

// It takes the file, whose seal has been checked. One that has been read before adds nothing.
static bool take_file(tc_pack *pack, tc_pack_file *file, size_t kept, const char *release,
                      base_error *error) {
  const char *maker = ((const envelope *)file->bytes)->release;
  const tc_pack_file *twin = pack->files;
  while (twin && !tc_cache_key_equal(twin->seal, file->seal)) twin = twin->next;
  if (strncmp(maker, release, TC_RELEASE_SIZE) != 0) {
    base_fail(error, BASE_UNAVAILABLE,
              "%s is passed over: it was made by Moonwarp %.*s, and this is %s", file->name,
              TC_RELEASE_SIZE, maker, release);
  } else if (!twin && take_contents(pack, file, kept, error)) {
    file->next = pack->files;
    pack->files = file;
    return true;
  }
  free_file(file);
  return twin != NULL;
}

// For a file of `size` bytes that starts with `head`, in which any that are lacking are zeros.
static tc_pack_file *new_file(const char *name, const header *head, uint64_t size,
                              base_error *error) {
  tc_pack_file *file = NULL;
  if (memcmp(head->envelope.magic, MAGIC, sizeof MAGIC) != 0)
    base_fail(error, BASE_INVALID, "%s is not a pack, or its start is damaged", name);
  else if (size > TC_PACK_MOST_BYTES)
    base_fail(error, BASE_INVALID, "%s is too large for a pack, which has at most 1 GiB", name);
  else if (size < sizeof(envelope) + sizeof file->seal)
    fail_damaged(name, error);
  else if (!(file = malloc(sizeof *file + strlen(name) + 1)))
    base_fail_memory(error);
  if (!file) return NULL;
  *file = (tc_pack_file){.fd = -1, .size = size - sizeof file->seal};
  memcpy(file->name, name, strlen(name) + 1);
  return file;
}

static bool refuse_file(tc_pack_file *file, base_error *error) {
  if (file->bytes)
    fail_damaged(file->name, error);
  else
    base_fail_memory(error);
  free_file(file);
  return false;
}

bool tc_pack_read_memory(tc_pack *pack, const void *bytes, size_t size, const char *release,
                         base_error *error) {
  header head = {0};
  memcpy(&head, bytes, size < sizeof head ? size : sizeof head);
  tc_pack_file *file = new_file("the pack in memory", &head, size, error);
  if (!file) return false;
  if (!(file->bytes = malloc(size))) return refuse_file(file, error);
  file->seal = tc_pack_seal(memcpy(file->bytes, bytes, size), file->size);
  if (memcmp(&file->seal, file->bytes + file->size, sizeof file->seal) != 0)
    return refuse_file(file, error);
  return take_file(pack, file, file->size, release, error);
}

// Keeps the pieces that start before `kept`. The others each pass through the room after those.
static bool scan(tc_pack_file *file, size_t kept) {
  for (size_t at = 0; at < file->size; at += PIECE) {
    char *piece = file->bytes + (at < kept ? at : kept);
    size_t size = file->size - at < PIECE ? file->size - at : PIECE;
    if (!read_at(file->fd, at, piece, size)) return false;
    tc_cache_key_add(&file->seal, piece, size);
  }
  tc_cache_key seal;
  return read_at(file->fd, file->size, &seal, sizeof seal) && tc_cache_key_equal(seal, file->seal);
}

bool tc_pack_read(tc_pack *pack, const char *path, const char *release, base_error *error) {
  int fd = tc_above_stdio(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status;
  header head = {0};
  tc_pack_file *file = NULL;
  if (fd < 0 || fstat(fd, &status) != 0 ||
      (S_ISREG(status.st_mode) && pread(fd, &head, sizeof head, 0) < 0))
    base_fail(error, BASE_INVALID, "cannot read the pack %s: %s", path, strerror(errno));
  else if (!S_ISREG(status.st_mode))
    base_fail(error, BASE_INVALID, "cannot read the pack %s: it is not a file", path);
  else
    file = new_file(path, &head, (uint64_t)status.st_size, error);
  if (!file) {
    if (fd >= 0) close(fd);
    return false;
  }
  file->fd = fd;
  // In a pack of another release, or a damaged one, `head.code` may be anything.
  size_t kept = ((head.code <= file->size ? head.code : 0) / PIECE + 1) * PIECE;
  file->bytes = malloc(kept + PIECE);
  if (!file->bytes || !scan(file, kept)) return refuse_file(file, error);
  return take_file(pack, file, kept < file->size ? kept : file->size, release, error);
}

static bool replace_file(const char *path, const base_text *contents, base_error *error) {
  char draft[TC_CACHE_PATH_SIZE + 24];
  snprintf(draft, sizeof draft, "%.*s.%d.draft", TC_CACHE_PATH_SIZE, path, (int)getpid());
  unlink(draft); // of a run that was killed: in a container, the next has the same number
  int fd = tc_above_stdio(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  bool done = fd >= 0 && tc_write_all(fd, contents->data, contents->length) && fsync(fd) == 0;
  if (fd >= 0) done = close(fd) == 0 && done && rename(draft, path) == 0;
  if (done) return true;
  base_fail(error, BASE_DEVICE, "cannot write the pack %s: %s", path, strerror(errno));
  if (fd >= 0) unlink(draft);
  return false;
}

static bool put_contents(base_text *out, const tc_pack *pack, const char *release,
                         base_error *error) {
  header head = {.machines = pack->machines.count, .items = pack->items.count};
  memcpy(head.envelope.magic, MAGIC, sizeof MAGIC);
  snprintf(head.envelope.release, sizeof head.envelope.release, "%s", release);
  base_text_add_bytes(out, &head, sizeof head);
  for (uint32_t i = 0; i < pack->machines.count; i++)
    base_text_add_bytes(out, &pack->machines.items[i], sizeof(tc_machine));
  base_text code = {0};
  bool has_all = true;
  for (uint32_t i = 0; has_all && i < pack->items.count; i++) {
    void *bytes = tc_pack_fetch(&pack->items.items[i], error);
    if ((has_all = bytes != NULL)) put_item(out, &code, &pack->items.items[i], bytes);
    free(bytes);
  }
  out->failed |= code.failed;
  if (!out->failed) ((header *)out->data)->code = out->length;
  if (code.length) base_text_add_bytes(out, code.data, code.length);
  base_text_free(&code);
  return has_all;
}

bool tc_pack_write(const tc_pack *pack, const char *path, const char *release, base_error *error) {
  base_text out = {0};
  if (!put_contents(&out, pack, release, error)) {
    base_text_free(&out);
    return false;
  }
  tc_cache_key seal = tc_pack_seal(out.data, out.length);
  base_text_add_bytes(&out, &seal, sizeof seal);
  bool done = out.failed ? base_fail_memory(error)
              : out.length > TC_PACK_MOST_BYTES
                  ? base_fail(error, BASE_INVALID, "%s would pass the limit of 1 GiB", path)
                  : replace_file(path, &out, error);
  base_text_free(&out);
  return done;
}
