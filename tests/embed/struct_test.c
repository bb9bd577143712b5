// A host's own structs in buffers, and its tables of parameters.
#include "embed/host.h"

#include <dlpack/dlpack.h>
#include <stddef.h>

typedef struct {
  int16_t cell[3];
  bool alive;
} marks;

typedef struct {
  const char *label; // never described
  float pos[3];
  marks marks[2];
  double mass;
} body;

static const mw_field marks_fields[] = {{"alive", "bool", offsetof(marks, alive), 0},
                                        {"cell", "i16", offsetof(marks, cell), 3}};
static const mw_field body_fields[] = {{"pos", "vec3", offsetof(body, pos), 0},
                                       {"marks", "marks", offsetof(body, marks), 2},
                                       {"mass", "f64", offsetof(body, mass), 0}};

static mw_state *open_with_bodies(const char *device, unsigned flags) {
  mw_state *state = open_on(device, flags);
  NEED(OK(state, mw_struct_define(state, "marks", marks_fields, 2, sizeof(marks))));
  NEED(OK(state, mw_struct_define(state, "body", body_fields, 3, sizeof(body))));
  return state;
}

static const char push_script[] =
    "local push = mw.kernel(function(bodies, world)\n"
    "  local b = bodies[mw.index()]\n"
    "  b.pos = b.pos + world.wind * world.steps[2] / b.mass\n"
    "  b.marks[1].cell[2] = world.cells[0]\n"
    "  b.marks[1].alive = world.alive\n"
    "end)\n"
    "function push_all(bodies, world) push:launch({over = bodies}, bodies, world) end";

static void call_push(mw_state *state, mw_buffer *bodies) {
  mw_buffer *cells = evaluate(state, "mw.buffer('i16', {7})");
  mw_entry steps[] = {{NULL, integer(0)}, {NULL, {MW_NUMBER, .number = 4}}};
  mw_entry world[] = {
      {"wind", {MW_ELEMENT, .element = &(mw_element){"vec3", (float[]){1, 2, 3}}}},
      {"steps", {MW_TABLE, .table = &(mw_table){steps, 2}}},
      {"alive", {MW_BOOLEAN, .boolean = true}},
      {"name", string("gale")},
      {"cells", buffer_value(cells)},
  };
  mw_value args[] = {buffer_value(bodies), {MW_TABLE, .table = &(mw_table){world, 5}}};
  OK(state, mw_call(state, "push_all", args, 2, NULL, 0));
  mw_buffer_drop(cells);
}

static bool was_pushed(const body *b, const char *label) {
  return b->pos[2] == 7 && b->marks[1].cell[2] == 7 && b->marks[1].alive && b->label == label;
}

static void test_kernels(const char *device, unsigned flags) {
  static const char label[] = "mine";
  mw_state *state = open_with_bodies(device, flags);
  NEED(OK(state, run(state, push_script)));
  body bodies[3], back[3];
  for (int i = 0; i < 3; i++) bodies[i] = (body){label, {1, 1, 1}, .mass = 2};
  mw_buffer *buffer;
  mw_array array = {.data = bodies, .type = "body", .rank = 1, .shape = {3}};
  NEED(OK(state, mw_buffer_new(state, &array, &buffer)));
  call_push(state, buffer);
  OK(state, mw_buffer_read(buffer, 0, back, sizeof back));
  CHECK(was_pushed(&back[0], label) && was_pushed(&back[2], label));
  mw_buffer_drop(buffer);
  if (strcmp(device, "cuda") != 0) {
    mw_strided_array ends = {sizeof ends, &bodies[2],   .type = "body",
                             .rank = 1,   .shape = {2}, .strides = {-2 * (int64_t)sizeof(body)}};
    NEED(OK(state, mw_buffer_lend_strided(state, &ends, NULL, NULL, &buffer)));
    call_push(state, buffer);
    OK(state, mw_buffer_wait(buffer, false));
    CHECK(was_pushed(&bodies[0], label) && bodies[1].pos[2] == 1 && was_pushed(&bodies[2], label));
    mw_buffer_drop(buffer);
  }
  mw_close(state);
}

// The bytes begin and end inside elements.
static void test_copies_with_gaps(const char *device) {
  mw_state *state = open_with(device, "all = mw.zeros('f32', 4, 2, 3)");
  mw_buffer *column = evaluate(state, "all:reinterpret('vec3'):slice {{}, 1}");
  mw_buffer *all = evaluate(state, "all");
  float in[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, out[24], again[9];
  OK(state, mw_buffer_write(column, sizeof(float), in, sizeof in));
  OK(state, mw_buffer_read(all, 0, out, sizeof out));
  CHECK(out[3] == 0 && out[4] == 1 && out[9] == 3 && out[17] == 8 && out[21] == 9 && out[22] == 0);
  OK(state, mw_buffer_read(column, sizeof(float), again, sizeof again));
  CHECK(memcmp(in, again, sizeof in) == 0);
  mw_buffer_drop(column);
  mw_buffer_drop(all);
  mw_close(state);
}

static void test_descriptions(void) {
  mw_state *state = open_with_bodies("cpu", 0);
  mw_buffer *made = evaluate(state, "mw.zeros(mw.struct {{'id', 'u8'}, {'m', mw.struct {"
                                    "{'alive', 'bool', offset = 6}, {'cell', 'i16', 3, offset = 0}"
                                    "}}, {'own', mw.struct {{'q', 'quat'}}, 2}}, 5)");
  mw_array array;
  const mw_field *fields, *inner;
  size_t count, size;
  NEED(OK(state, mw_buffer_describe(made, &array)));
  NEED(OK(state, mw_struct_describe(state, array.type, &fields, &count, &size)));
  CHECK(count == 3 && size == 44 && array.bytes == 5 * size && array.shape[0] == 5);
  CHECK(strcmp(fields[1].type, "marks") == 0 && fields[2].offset == 12 && fields[2].length == 2);
  NEED(OK(state, mw_struct_describe(state, fields[2].type, &inner, NULL, NULL)));
  mw_buffer *copy;
  OK(state, mw_buffer_new(state, &array, &copy));
  FAILS(state, mw_struct_describe(state, "vec3", NULL, &count, NULL), MW_INVALID,
        "no struct has the name 'vec3'");
  CHECK(count == 0);
  mw_close(state);
  CHECK(strcmp(inner->name, "q") == 0 && strcmp(inner->type, "quat") == 0);
  mw_buffer_drop(made);
  mw_buffer_drop(copy);
}

static void test_wrong_structs(void) {
  static const struct {
    mw_field second;
    size_t size;
    const char *words;
  } cases[] = {
      {{"b", "vec3", 8, 0},
       16,
       "'b' has 1 of vec3 at offset 8, which does not fit the struct's 16"},
      {{"b", "u8", SIZE_MAX, 0}, 16, "does not fit"},
      {{"b", "f64", 8, SIZE_MAX / 8 + 2}, 16, "does not fit"},
      {{"b", "f32", 6, 0}, 16, "the offset 6, which is not a multiple of 4"},
      {{"b", "u8", 3, 0}, 16, "'b' (bytes 3 to 3) overlaps 'a'"},
      {{"a", "u8", 4, 0}, 16, "two fields named 'a'"},
      {{"b", "u8", 4, 0}, 5, "size is 5, which is not a multiple of 4"},
      {{"b", "u8", 4, 0}, 0, "from 1 to 16777216 bytes, not 0"},
      {{"b", "float", 4, 0}, 8, "unknown element type 'float' for the field 'b' of 'wrong'"},
      {{"b", "wrong", 4, 0}, 8, "unknown element type 'wrong'"},
      {{NULL, "u8", 4, 0}, 8, "field 1 has no name"},
  };
  mw_state *state = open_with_bodies("cpu", 0);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    mw_field fields[] = {{"a", "i32", 0, 0}, cases[i].second};
    FAILS(state, mw_struct_define(state, "wrong", fields, 2, cases[i].size), MW_INVALID,
          cases[i].words);
  }
  FAILS(state, mw_struct_define(state, "none", marks_fields, 0, 8), MW_INVALID, "fields, not 0");
  FAILS(state, mw_struct_define(state, NULL, marks_fields, 2, 8), MW_INVALID, "needs a name");
  FAILS(state, mw_struct_define(state, "vec3", marks_fields, 2, 8), MW_INVALID, "another type");
  FAILS(state, mw_struct_define(state, "marks", marks_fields, 1, 8), MW_INVALID, "another type");
  OK(state, mw_struct_define(state, "marks", marks_fields, 2, 8));

  body bodies[3];
  mw_buffer *buffer;
  mw_strided_array array = {sizeof array, (char *)bodies + 4, .type = "body",
                            .rank = 1,    .shape = {2},       .strides = {sizeof(body)}};
  FAILS(state, mw_buffer_lend_strided(state, &array, NULL, NULL, &buffer), MW_INVALID,
        "a multiple of 8");
  array.data = bodies;
  array.strides[0] += 4;
  FAILS(state, mw_buffer_lend_strided(state, &array, NULL, NULL, &buffer), MW_INVALID,
        "that of lent body memory must be a multiple of 8");
  array.strides[0] = 8;
  NEED(OK(state, mw_buffer_lend_strided(state, &array, NULL, NULL, &buffer)));
  OK(state, mw_buffer_describe_strided(buffer, &array));
  CHECK(array.flags == MW_READ_ONLY && strcmp(array.type, "body") == 0);
  mw_buffer_drop(buffer);
  mw_close(state);
}

static void test_tables(void) {
  mw_state *state = open_with_bodies("cpu", 0);
  NEED(OK(state, run(state, "function sum(b) return b.marks[2].cell[3] + b.pos:length() end")));
  body one = {.pos = {3, 0, 4}, .marks[1].cell[2] = 10};
  mw_value value = {MW_ELEMENT, .element = &(mw_element){"body", &one}}, result;
  CHECK(OK(state, mw_call(state, "sum", &value, 1, &result, 1)) && result.number == 15);

  mw_entry inner[] = {{NULL, integer(1)}, {NULL, string(NULL)}};
  mw_entry outer[] = {{"list", {MW_TABLE, .table = &(mw_table){inner, 2}}}, {"list", integer(1)}};
  mw_table table = {outer, 2};
  value = (mw_value){MW_TABLE, .table = &table};
#define REFUSED(words) FAILS(state, mw_call(state, "type", &value, 1, NULL, 0), MW_INVALID, words)
  REFUSED("argument 1.list[2] is a NULL string");
  inner[1].value = (mw_value){MW_ELEMENT, .element = &(mw_element){"vec5", &one}};
  REFUSED("unknown element type 'vec5' for argument 1.list[2]");
  inner[1].value.element = &(mw_element){"vec3", NULL};
  REFUSED("argument 1.list[2] is a NULL element");
  inner[1].value = value;
  REFUSED("is a table within 32 others; is it cyclic?");
  inner[1].value.table = NULL;
  REFUSED("argument 1.list[2] is a NULL table");
  inner[1].value = integer(2);
  REFUSED("argument 1.list is given twice");
  table.count = MW_MAX_TABLE_ENTRIES + 1;
  REFUSED("argument 1 passes the limit of 1048576 entries");
  mw_close(state);
}

static void test_tensors(void) {
  mw_state *state = open_with_bodies("cpu", 0);
  mw_buffer *structs = evaluate(state, "mw.zeros(mw.struct {{'id', 'f64'}, {'m', 'mat2d'}}, 3)");
  mw_buffer *matrices = evaluate(state, "mw.zeros(mw.struct {{'a', 'f64'}, {'m', 'mat2d'}}, 3)"
                                        ":field('m')");
  DLManagedTensor *managed;
  FAILS(state, mw_buffer_to_dlpack(structs, &managed), MW_INVALID,
        "DLPack has no type for a struct, such as {id: f64, m: mat2d}; export b:field(name)");
  NEED(OK(state, mw_buffer_to_dlpack(matrices, &managed)));
  const DLTensor *tensor = &managed->dl_tensor;
  CHECK(tensor->ndim == 3 && tensor->dtype.code == kDLFloat && tensor->dtype.bits == 64);
  CHECK(memcmp(tensor->shape, (int64_t[]){3, 2, 2}, 3 * sizeof(int64_t)) == 0);
  CHECK(memcmp(tensor->strides, (int64_t[]){5, 2, 1}, 3 * sizeof(int64_t)) == 0);
  managed->deleter(managed);
  mw_buffer_drop(structs);
  mw_buffer_drop(matrices);
  mw_close(state);
}

int main(void) {
  test_descriptions();
  test_wrong_structs();
  test_tables();
  test_tensors();
  test_copies_with_gaps("cpu");
  test_kernels("cpu", 0);
  test_kernels("lua", MW_RESTRICTED);
  if (failures) return 1;
  need_cuda();
  test_copies_with_gaps("sim");
  test_kernels("sim", 0);
  test_kernels("cuda", 0);
  return failures > 0;
}
