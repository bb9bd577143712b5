// Any bytes are either refused with a message, or read into something that keeps the reader's word.
#include "harden/readers.h"

#include "compiler/bytecode/bytecode.h"
#include "embed/host.h"
#include "formats/exif.h"
#include "toolchain/pack.h"

#include <setjmp.h>
#include <sys/mman.h>

enum { BYTECODE, FILES, PACKS };

long readers_accepted[READERS], readers_refused[READERS];

static jmp_buf escape;

static void require(bool condition) {
  if (!condition) abort();
}

static void abandon(ir_kernel *kernel) {
  require(kernel->error->status != BASE_OK && *kernel->error->message);
  longjmp(escape, 1);
}

static void check_operand(const bytecode_function *function, bytecode_operand operand) {
  if (operand.kind == BYTECODE_REGISTER)
    require(operand.index >= 0 && operand.index < function->register_count);
  if (operand.kind == BYTECODE_UPVALUE)
    require(operand.index >= 0 && operand.index < function->upvalue_count);
}

// NOLINTNEXTLINE(misc-no-recursion): the reader bounds the nesting
static void check_function(ir_kernel *kernel, bytecode_function *function) {
  for (const bytecode_instruction *at = function->code; at < function->code + function->count;
       at++) {
    require(at->target >= -1 && at->target < function->count);
    require(at->op != BYTECODE_CLOSURE || at->child < function->child_count);
    check_operand(function, at->x);
    check_operand(function, at->y);
    check_operand(function, at->z);
  }
  bytecode_analyse(kernel, function);
  bytecode_written(function, 0, function->count - 1);
  for (int slot = 0; slot < function->register_count; slot++)
    bytecode_local_name(function, slot, function->count / 2);
  for (int i = 0; i < function->child_count; i++) check_function(kernel, &function->children[i]);
}

static bool read_bytecode(const uint8_t *data, size_t size) {
  static const compiler_request request;
  static ir_kernel kernel;
  static base_error error;
  kernel = (ir_kernel){.request = &request, .error = &error, .abandon = abandon};
  if (setjmp(escape)) {
    ir_free(&kernel);
    return false;
  }
  check_function(&kernel, bytecode_read(&kernel, data, size, "fuzz"));
  ir_free(&kernel);
  return true;
}

// libjpeg keeps EXIF data inside a larger block, where a read past its end would go unseen. So it
// is also read here from the end of the input's own block.
static void read_exif(const uint8_t *data, size_t size) {
  const uint8_t *start = memmem(data, size, "Exif", 4);
  if (start)
    format_exif_orientation(start, size - (size_t)(start - data), &(format_orientation){0});
}

// All of mw.load, on a file in memory. Only a format that packs its data gives more bytes than the
// file has, or runs into the limit on memory; and packed records, which gain up to 8 times theirs.
static bool read_file(const uint8_t *data, size_t size) {
  static const char script[] =
      "function read(path)\n"
      "  local loaded, bytes = mw.load(path), 0\n"
      "  for _, buffer in pairs(type(loaded) == 'table' and loaded or {loaded}) do\n"
      "    bytes = bytes + #buffer:bytes()\n"
      "    buffer:free()\n"
      "  end\n"
      "  return bytes\n"
      "end";
  static mw_state *state;
  static int file;
  static char path[32];
  if (!state) {
    state = open_on("cpu", 0);
    file = memfd_create("input", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    require(run(state, script) == MW_OK);
    mw_set_limits(state, 0, 4 << 20, 0);
  }
  require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
  mw_value value = string(path);
  mw_status status = mw_call(state, "read", &value, 1, &value, 1);
  read_exif(data, size);
  bool is_packed = size > 0 && (data[0] == 'P' || data[0] == 0x89 || data[0] == 0xff);
  if (is_packed && (status == MW_OK || status == MW_NO_MEMORY)) return status == MW_OK;
  size_t most = memchr(data, '[', size) ? 8 * size : size;
  require(status == MW_OK ? (size_t)value.integer < most
                          : status == MW_ERROR && strstr(mw_message(state), "cannot load '/proc"));
  return status == MW_OK;
}

static void check_item(const tc_item *item, size_t most) {
  base_error error;
  require(item->kind < TC_ITEM_KINDS && item->size < most);
  require(strlen(item->arch) + strlen(item->name) + strlen(item->symbol) < most);
  require(!item->bytes || !((const char *)item->bytes)[item->size]);
  char *bytes = tc_pack_fetch(item, &error);
  require(bytes ? !bytes[item->size] : !item->bytes && strstr(error.message, "damaged"));
  free(bytes);
}

// The input gains a seal, or no change would get past that. It is read from memory and as a file.
static bool read_pack(const uint8_t *data, size_t size) {
  tc_cache_key seal = tc_pack_seal(data, size);
  size_t whole = size + sizeof seal;
  char *bytes = malloc(whole), path[32];
  int file = memfd_create("input", 0);
  require(bytes && file >= 0);
  memcpy(mempcpy(bytes, data, size), &seal, sizeof seal);
  require(write(file, bytes, whole) == (ssize_t)whole);
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  bool accepted = false;
  for (int is_file = 0; is_file < 2; is_file++) {
    tc_pack pack = {0};
    base_error error;
    accepted = is_file ? tc_pack_read(&pack, path, "seed", &error)
                       : tc_pack_read_memory(&pack, bytes, whole, "seed", &error);
    require(accepted || (*error.message && !pack.items.count && !pack.machines.count));
    for (uint32_t i = 0; i < pack.machines.count; i++)
      require(strlen(pack.machines.items[i].target.arch) < sizeof(tc_target){0}.arch);
    for (uint32_t i = 0; i < pack.items.count; i++) check_item(&pack.items.items[i], size);
    tc_pack_free(&pack);
  }
  close(file);
  free(bytes);
  return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static bool (*const readers[READERS])(const uint8_t *, size_t) = {read_bytecode, read_file,
                                                                    read_pack};
  int reader = size > 0 && data[0] == '\x1b' ? BYTECODE : FILES;
  if (size >= 4 && memcmp(data, "MOON", 4) == 0) reader = PACKS;
  bool accepted = readers[reader](data, size);
  (accepted ? readers_accepted : readers_refused)[reader]++;
  return 0;
}
