// Arrays with strides go both ways: lent, copied, described, and as DLPack tensors.
#include "embed/host.h"

#include <dlpack/dlpack.h>
#include <sys/mman.h>

#define SCRIPT                                                                                     \
  "local add = mw.kernel(function(x) local i = mw.global_x() x[i // 2][i % 2] = i + 100 end)\n"    \
  "function number(x) add:launch({grid = 1, block = 2 * #x}, x) end\n"                             \
  "function text(x) return table.concat(x:contiguous():reshape(-1):totable(), ' ') end\n"          \
  "function parts(x) return text((x + x):reinterpret('f32')) end\n"                                \
  "function poke(x) x[0][0] = 1 end function fill(x) x:t():fill(1) end\n"                          \
  "function clean() assert(#mw.findings() == 0) end"

static mw_status call(mw_state *state, const char *function, mw_buffer *buffer) {
  return mw_call(state, function, (mw_value[]){buffer_value(buffer)}, 1, NULL, 0);
}

static bool spells(mw_state *state, const char *function, mw_buffer *buffer, const char *wanted) {
  mw_value value = buffer_value(buffer);
  if (!OK(state, mw_call(state, function, &value, 1, &value, 1))) return false;
  return strcmp(value.string, wanted) == 0 || !puts(value.string);
}

static mw_strided_array matrix(void *data, int rows, int columns, int64_t down, int64_t across) {
  return (mw_strided_array){sizeof(mw_strided_array), data, NULL, "i32", 2, 0, {rows, columns},
                            .strides = {down, across}};
}

static mw_buffer *lend(mw_state *state, mw_strided_array array) {
  mw_buffer *buffer;
  NEED(OK(state, mw_buffer_lend_strided(state, &array, NULL, NULL, &buffer)));
  return buffer;
}

static void lending(const char *device) {
  mw_state *state = open_with(device, SCRIPT);
  int32_t data[9] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  mw_buffer *buffer = lend(state, matrix(data + 6, 2, 2, -24, 8));
  CHECK(spells(state, "text", buffer, "6 8 0 2") && OK(state, call(state, "number", buffer)));
  CHECK(!memcmp(data, (int32_t[]){102, 1, 103, 3, 4, 5, 100, 7, 101}, sizeof data));
  mw_strided_array array = {.size = sizeof array};
  OK(state, mw_buffer_describe_strided(buffer, &array));
  CHECK(array.data == data + 6 && array.host == data + 6 && array.bytes == 16 && !array.flags);
  CHECK(array.rank == 2 && array.shape[1] == 2 && array.strides[0] == -24 && array.strides[1] == 8);
  mw_buffer_free(buffer);

  // A complex number's parts need only their own alignment.
  float parts[] = {0, 1, 2, 0, 3, 4};
  buffer = lend(
      state, (mw_strided_array){sizeof array, parts + 1, NULL, "c64", 1, 0, {2}, .strides = {12}});
  CHECK(spells(state, "parts", buffer, "2.0 4.0 6.0 8.0"));
  DLManagedTensor *tensor;
  FAILS(state, mw_buffer_to_dlpack(buffer, &tensor), MW_INVALID, "no whole number of c64");
  mw_buffer_free(buffer);
  OK(state, mw_call(state, "clean", NULL, 0, NULL, 0));
  mw_close(state);
}

// The memory would fault if anything wrote it, or touched the page between its rows.
static void read_only(const char *device) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  NEED(pages != MAP_FAILED);
  memcpy(pages + page - 8, (int32_t[]){1, 2}, 8);
  memcpy(pages + 2 * page, (int32_t[]){3, 4}, 8);
  NEED(!mprotect(pages, 3 * page, PROT_READ) && !mprotect(pages + page, page, PROT_NONE));
  mw_state *state = open_with(device, SCRIPT);
  mw_strided_array array = matrix(pages + page - 8, 2, 2, (int64_t)page + 8, 4);
  array.flags = MW_READ_ONLY;
  mw_buffer *buffer = lend(state, array);
  CHECK(spells(state, "text", buffer, "1 2 3 4"));
  FAILS(state, call(state, "number", buffer), MW_ERROR, "read-only");
  FAILS(state, call(state, "poke", buffer), MW_ERROR, "read-only");
  FAILS(state, call(state, "fill", buffer), MW_ERROR, "read-only");
  FAILS(state, mw_buffer_write(buffer, 0, pages, 4), MW_INVALID, "read-only");
  FAILS(state, mw_buffer_wait(buffer, true), MW_INVALID, "read-only");
  mw_buffer_free(buffer);
  mw_close(state);
  munmap(pages, 3 * page);
}

static void overlapping(void) {
  static const struct {
    int64_t down, across;
    unsigned flags;
    const char *text;
  } cases[] = {
      {0, 4, MW_READ_ONLY, "2 3 2 3"},
      {4, 4, MW_READ_ONLY, "2 3 3 4"},
      {4, -4, MW_READ_ONLY, "2 1 3 2"},
      {4, 8, 0, "2 4 3 5"},
      {-8, 4, 0, "2 3 0 1"},
  };
  mw_state *state = open_with("lua", SCRIPT);
  int32_t data[] = {0, 1, 2, 3, 4, 5};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    mw_buffer *buffer = lend(state, matrix(data + 2, 2, 2, cases[i].down, cases[i].across));
    mw_strided_array array = {.size = sizeof array};
    CHECK(OK(state, mw_buffer_describe_strided(buffer, &array)) && array.flags == cases[i].flags);
    CHECK(spells(state, "text", buffer, cases[i].text));
    mw_buffer_free(buffer);
  }
  // Strides that are never used leave a buffer dense and writable.
  mw_strided_array unused[] = {matrix(data, 1, 2, INT64_MIN, 4), matrix(NULL, 0, 2, 0, 3)};
  for (int i = 0; i < 2; i++) {
    mw_buffer *buffer = lend(state, unused[i]);
    OK(state, mw_buffer_describe(buffer, &(mw_array){0}));
    mw_buffer_free(buffer);
  }
  mw_close(state);
}

static void refusals(void) {
  mw_state *state = open_with("cpu", SCRIPT);
  int32_t data[4] = {0};
  mw_strided_array good = matrix(data, 2, 2, 8, 4), wrong[10];
  for (int i = 0; i < 10; i++) wrong[i] = good;
  static const char *const words[] = {
      "size is 0",   "size is 5000", "unknown flags (0x2)",   "not 7",       "multiple of 4",
      "axis 0, -92", "axis 1",       "past an end of the ad", "past an end", "too large"};
  wrong[0].size = 0;
  wrong[1].size = 5000;
  wrong[2].flags = 2;
  wrong[3].rank = 7;
  wrong[4].strides[1] = 6;
  wrong[5].strides[0] = INT64_MIN;
  wrong[6].strides[0] = wrong[6].strides[1] = INT64_C(1) << 59;
  wrong[7].strides[0] = -(INT64_C(1) << 58);
  memcpy(&wrong[8].data, &(uintptr_t){UINTPTR_MAX - 7}, sizeof(void *));
  wrong[9] = matrix(data, 1 << 30, 2, INT64_C(1) << 40, 4);
  mw_buffer *buffer;
  for (int i = 0; i < 10; i++)
    FAILS(state, mw_buffer_lend_strided(state, &wrong[i], NULL, NULL, &buffer), MW_INVALID,
          words[i]);
  FAILS(state, mw_buffer_new_strided(state, &wrong[7], &buffer), MW_INVALID, words[7]);
  FAILS(state, mw_buffer_new_strided(state, NULL, &buffer), MW_INVALID, "needs an array");

  // A host that was built with a later header.
  struct {
    mw_strided_array array;
    int64_t added;
  } later = {good, 1};
  later.array.size = sizeof later;
  FAILS(state, mw_buffer_new_strided(state, &later.array, &buffer), MW_INVALID, "does not know");
  later.added = 0;
  NEED(OK(state, mw_buffer_new_strided(state, &later.array, &buffer)));
  later.added = 1;
  OK(state, mw_buffer_describe_strided(buffer, &later.array));
  CHECK(later.array.size == sizeof later && later.array.bytes == 16 && !later.added);
  FAILS(state, mw_buffer_describe_strided(buffer, &wrong[0]), MW_INVALID, "size is 0");
  FAILS(state, mw_buffer_describe_strided(buffer, NULL), MW_INVALID, "needs an array");
  mw_buffer_drop(buffer);

  static const char *const beyond[][2] = {
      {"mw.zeros('u8', 2, 2):t()",
       "has gaps, which an mw_array cannot say; use mw_buffer_describe_"},
      {"mw.zeros('u8', 1, 1, 1, 1, 2)", "has more than 4 axes"},
      {"mw.zeros('u8', 2):expand(1, 2)", "is read-only"},
  };
  for (int i = 0; i < 3; i++) {
    buffer = evaluate(state, beyond[i][0]);
    FAILS(state, mw_buffer_describe(buffer, &(mw_array){0}), MW_INVALID, beyond[i][1]);
    mw_buffer_drop(buffer);
  }
  mw_close(state);
}

// Ranges that start and end inside elements, rows and planes, against the host's own indexing.
static void copying(const char *device) {
  mw_state *state = open_with(device, SCRIPT);
  // The source is packed records of a byte and an i32, so its elements are not even aligned.
  char records[2 * 3 * 5];
  for (size_t i = 0; i < 6; i++) memcpy(records + 5 * i + 1, &(int32_t){(int32_t)i}, 4);
  mw_buffer *whole, *view;
  mw_strided_array array = matrix(records + 11, 3, 2, -5, 15);
  NEED(OK(state, mw_buffer_new_strided(state, &array, &whole)));
  CHECK(spells(state, "text", whole, "2 5 1 4 0 3"));
  mw_buffer_drop(whole);

  enum { COUNT = 2 * 3 * 2, BYTES = 2 * COUNT };
  OK(state, run(state, "whole = mw.zeros('u16', 3, 4, 5)"));
  whole = evaluate(state, "whole");
  view = evaluate(state, "whole:slice{{2, 2, -2}, {1, 3}, {0, 2, 3}}");
  unsigned char model[3 * 4 * 5 * 2] = {0}, found[sizeof model], bytes[BYTES];
  size_t places[BYTES];
  for (size_t i = 0; i < BYTES; i++)
    places[i] = 2 * ((2 - i / 12 * 2) * 20 + (1 + i / 4 % 3) * 5 + i / 2 % 2 * 3) + i % 2;
  static const size_t ranges[][2] = {{0, 24}, {1, 22}, {3, 1}, {12, 12}, {5, 9}, {24, 0}, {6, 4}};
  for (size_t n = 0; n < sizeof ranges / sizeof *ranges; n++) {
    size_t first = ranges[n][0], count = ranges[n][1];
    for (size_t i = 0; i < count; i++) model[places[first + i]] = bytes[i] = 30 * n + i + 1;
    OK(state, mw_buffer_write(view, first, bytes, count));
    OK(state, mw_buffer_read(whole, 0, found, sizeof found));
    CHECK(!memcmp(found, model, sizeof model));
    memset(found, 0, sizeof found);
    OK(state, mw_buffer_read(view, first, found, count));
    CHECK(!memcmp(found, bytes, count) && !found[count]);
  }
  FAILS(state, mw_buffer_read(view, 20, found, 5), MW_INVALID, "a buffer of 24 bytes");
  mw_buffer_drop(view);

  // A few elements of a view that no memory could hold.
  view = evaluate(state, "whole[2][1]:slice(0, 2, 3):expand(1 << 40, 3, 2)");
  CHECK(OK(state, mw_buffer_read(view, UINT64_C(12) << 30, found, 12)) &&
        found[10] == model[places[2]]);
  FAILS(state, mw_buffer_write(view, 0, found, 12), MW_INVALID, "read-only");
  OK(state, mw_call(state, "clean", NULL, 0, NULL, 0));
  mw_buffer_drop(view);
  mw_buffer_drop(whole);
  mw_close(state);
}

// As DLPack 1.x lays it out, since this machine's header may be older.
typedef struct {
  uint32_t major, minor;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} versioned;

static void count_deletion(struct DLManagedTensorVersioned *self) {
  ++*(int *)((versioned *)self)->manager_ctx;
}

static void importing(void) {
  mw_state *state = open_with("lua", SCRIPT);
  int32_t data[] = {0, 1, 2, 3, 4, 5};
  int deletions = 0;
  int64_t shape[] = {2, 2, 1, 1, 1, 1, 1}, strides[] = {-1, 3, 0, 0, 0, 0, 0};
  DLManagedTensor plain = {.dl_tensor = {data, {kDLCPU, 0}, 6, {kDLInt, 32, 1}, shape, strides, 8}};
  mw_buffer *buffer;
  FAILS(state, mw_buffer_from_dlpack(state, &plain, &buffer), MW_INVALID, "from_dlpack_strided");
  NEED(OK(state, mw_buffer_from_dlpack_strided(state, &plain, &buffer)));
  CHECK(spells(state, "text", buffer, "2 5 1 4"));
  mw_buffer_free(buffer);

  versioned tensor = {2, 0, &deletions, count_deletion, 1, plain.dl_tensor};
  struct DLManagedTensorVersioned *managed = (void *)&tensor;
  FAILS(state, mw_buffer_from_dlpack_versioned(state, managed, &buffer), MW_INVALID, "DLPack 2.0");
  tensor.major = 1, tensor.minor = 9, tensor.dl_tensor.ndim = 7;
  FAILS(state, mw_buffer_from_dlpack_versioned(state, managed, &buffer), MW_INVALID, "has 7");
  tensor.dl_tensor.ndim = 2, strides[1] = INT64_MAX / 2;
  FAILS(state, mw_buffer_from_dlpack_versioned(state, managed, &buffer), MW_INVALID, "too large");
  tensor.dl_tensor.dtype = (DLDataType){kDLFloat, 8, 1}, tensor.dl_tensor.strides = NULL;
  FAILS(state, mw_buffer_from_dlpack_versioned(state, managed, &buffer), MW_INVALID, "8 bits");
  FAILS(state, mw_buffer_from_dlpack_versioned(state, NULL, &buffer), MW_INVALID, "is NULL");
  tensor.dl_tensor.dtype = plain.dl_tensor.dtype;
  NEED(OK(state, mw_buffer_from_dlpack_versioned(state, managed, &buffer)));
  CHECK(spells(state, "text", buffer, "2 3 4 5") && deletions == 0);
  FAILS(state, call(state, "poke", buffer), MW_ERROR, "read-only");
  mw_buffer_free(buffer);
  CHECK(deletions == 1);
  mw_close(state);
}

static void exporting(void) {
  static const struct {
    const char *name;
    int code, bits;
  } types[] = {{"bool", 6, 8}, {"c64", 5, 64}, {"c128", 5, 128}, {"e4m3", 10, 8}, {"e5m2", 12, 8}};
  mw_state *state = open_with("cpu", SCRIPT);
  struct DLManagedTensorVersioned *managed;
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    char text[100];
    snprintf(text, sizeof text, "mw.zeros('%s', 3, 4):t():slice(3, 2, -2)", types[i].name);
    mw_buffer *buffer = evaluate(state, text), *back;
    NEED(OK(state, mw_buffer_to_dlpack_versioned(buffer, &managed)));
    const versioned *tensor = (void *)managed;
    const DLTensor *inner = &tensor->dl_tensor;
    CHECK(tensor->major == 1 && tensor->minor == 1 && !tensor->flags);
    CHECK(inner->dtype.code == types[i].code && inner->dtype.bits == types[i].bits);
    CHECK(inner->shape[0] == 2 && inner->strides[0] == -2 && inner->strides[1] == 4);
    NEED(OK(state, mw_buffer_from_dlpack_versioned(state, managed, &back)));
    mw_strided_array first = {.size = sizeof first}, second = first;
    OK(state, mw_buffer_describe_strided(buffer, &first));
    OK(state, mw_buffer_describe_strided(back, &second));
    CHECK(!memcmp(&first, &second, sizeof first));
    mw_buffer_drop(buffer);
    mw_buffer_drop(back);
  }
  mw_buffer *buffer = evaluate(state, "mw.buffer('i32', {7, 8}):expand(3, 2)");
  DLManagedTensor *plain;
  FAILS(state, mw_buffer_to_dlpack(buffer, &plain), MW_INVALID, "to_dlpack_versioned");
  FAILS(state, mw_buffer_to_dlpack_versioned(buffer, NULL), MW_INVALID, "needs a place");
  NEED(!plain && OK(state, mw_buffer_to_dlpack_versioned(buffer, &managed)));
  mw_buffer_drop(buffer);
  mw_close(state);
  const versioned *tensor = (void *)managed;
  CHECK(tensor->flags == 1 && tensor->dl_tensor.strides[0] == 0);
  CHECK(((const int32_t *)tensor->dl_tensor.data)[1] == 8);
  tensor->deleter(managed);
}

int main(void) {
  const char *devices[] = {"cpu", "lua", "sim"};
  for (int i = 0; i < (getenv("MOONWARP_TEST_NVRTC") ? 3 : 2); i++) {
    lending(devices[i]);
    read_only(devices[i]);
    copying(devices[i]);
  }
  overlapping();
  refusals();
  importing();
  exporting();
  if (failures) return 1;
  need_cuda();
  copying("cuda");
  return failures > 0;
}
