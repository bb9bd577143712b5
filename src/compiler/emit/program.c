// Names a kernel's values, and fills in the tables that go with its source text.
#include "compiler/emit/emit.h"

#include "base/tensor_map.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MAX_NAME = 40 };

// Words of C and C++, predefined macros, and what generated code refers to by a bare name.
static const char RESERVED[] =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t "
    "char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval "
    "constexpr constinit continue decltype default delete do double dynamic_cast else enum "
    "explicit export extern false float for friend goto if inline int linux long mutable "
    "namespace new noexcept not not_eq nullptr offsetof operator or or_eq private protected public "
    "register reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid typename "
    "typeof typeof_unqual union unix unsigned using va_arg va_copy va_end va_start virtual void "
    "volatile wchar_t while xor xor_eq threadIdx blockIdx blockDim gridDim warpSize report scratch "
    "min max fmin fmax fminf fmaxf fabs fabsf "
#define MATH(name, operands, on_cpu) #name " " #name "f "
#include "compiler/ir/maths.def"
    ;

// Open addressing, with room for every name that a kernel can need.
struct emit_name_set {
  size_t mask;
  struct {
    const char *name;
    int suffix; // the last one tried after this name
  } slots[];
};

void *emit_calloc(ir_kernel *kernel, int count, size_t size) {
  void *memory = calloc(count ? (size_t)count : 1, size);
  if (!memory) ir_fail_memory(kernel);
  return memory;
}

char *emit_copy(ir_kernel *kernel, const char *text) {
  size_t size = strlen(text) + 1;
  return memcpy(emit_calloc(kernel, 1, size), text, size);
}

static size_t slot_of(const struct emit_name_set *set, const char *name) {
  size_t slot = XXH3_64bits(name, strlen(name)) & set->mask;
  while (set->slots[slot].name && strcmp(set->slots[slot].name, name) != 0)
    slot = (slot + 1) & set->mask;
  return slot;
}

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }

char *emit_identifier(ir_kernel *kernel, const char *text) {
  char *name = IR_NEW(kernel, char, MAX_NAME + 4);
  int length = 0;
  for (; *text && length < MAX_NAME; text++) {
    if (length == 0 && is_digit(*text)) name[length++] = 'v';
    if (is_letter(*text) || is_digit(*text))
      name[length++] = *text;
    else if (length && name[length - 1] != '_')
      name[length++] = '_';
  }
  if (length && name[length - 1] == '_') name[--length] = '\0';
  if (!length) name[0] = 'v';
  return name;
}

static bool is_reserved(ir_kernel *kernel, const char *name) {
  // Names have only letters, digits and underscores, so these are all but the lower case.
  bool like_macro = strlen(name) > 3 && name[0] < 'a' && name[1] < 'a';
  return like_macro || !strncmp(name, "cuda", 4) || !strncmp(name, "mw_", 3) ||
         !strcmp(name, "mw") || !strcmp(name, "MW") ||
         strstr(RESERVED, ir_format(kernel, " %s ", name));
}

const char *emit_claim_name(emitter *e, const char *wanted) {
  struct emit_name_set *set = e->taken;
  const char *stem = wanted ? emit_identifier(e->kernel, wanted) : "tmp";
  if (wanted && !set->slots[slot_of(set, stem)].name && is_reserved(e->kernel, stem))
    stem = ir_format(e->kernel, "lua_%s", stem);
  size_t first = slot_of(set, stem), slot = first;
  const char *name = stem;
  while (set->slots[slot].name) {
    name = ir_format(e->kernel, "%s_%d", stem, ++set->slots[first].suffix);
    slot = slot_of(set, name);
  }
  return set->slots[slot].name = name;
}

static const char *param_name(emitter *e, abi_param param) {
  if (param.kind == ABI_PARAM_SHARED_BYTES) return "shared_bytes";
  if (param.kind == ABI_PARAM_FORMULA) return "from_host";
  const char *name = e->kernel->arg_names[param.arg];
  if (param.kind == ABI_PARAM_MAP) return ir_format(e->kernel, "%s_map", name);
  if (param.kind == ABI_PARAM_STRIDE) return ir_format(e->kernel, "%s_stride%d", name, param.axis);
  if (param.kind == ABI_PARAM_ORIGIN) return ir_format(e->kernel, "%s_origin", name);
  if (param.kind != ABI_PARAM_DIM) return name;
  if (e->kernel->args[param.arg].rank == 1) return ir_format(e->kernel, "%s_length", name);
  return ir_format(e->kernel, "%s_dim%d", name, param.axis);
}

static bool is_of_argument(abi_param param) {
  return param.kind != ABI_PARAM_SHARED_BYTES && param.kind != ABI_PARAM_FORMULA;
}

// Parameters are in the order of their arguments, and then by kind, axis and type.
static int compare_params(const void *left, const void *right) {
  const ir_value *a = *(ir_value *const *)left, *b = *(ir_value *const *)right;
  abi_param x = a->param, y = b->param;
  if (!is_of_argument(x)) x.arg = ABI_MAX_VALUES;
  if (!is_of_argument(y)) y.arg = ABI_MAX_VALUES;
  if (x.arg != y.arg) return x.arg - y.arg;
  if (x.kind != y.kind) return (int)x.kind - (int)y.kind;
  if (x.axis != y.axis) return x.axis - y.axis;
  int wider = base_dtypes[x.type].size - base_dtypes[y.type].size;
  return wider ? wider : a->id - b->id;
}

// Each parameter is aligned to its size. The report's and the scratch's are counted in any case.
static void check_param_bytes(emitter *e, int count) {
  ir_kernel *kernel = e->kernel;
  int bytes = 0;
  for (int i = 0; i < count; i++) {
    abi_param param = e->params[i]->param;
    bool is_wide = param.kind == ABI_PARAM_POINTER || base_dtypes[param.type].size > 4;
    if (param.kind == ABI_PARAM_MAP)
      bytes += BASE_MAP_BYTES + (-bytes & (BASE_MAP_ALIGNMENT - 1));
    else
      bytes += is_wide ? 8 + bytes % 8 : 4;
  }
  bytes += 16 + bytes % 8;
  if (bytes <= ABI_MAX_PARAM_BYTES) return;
  ir_fail(kernel, BASE_INVALID,
          ir_format(kernel,
                    "%s:%d: kernel '%s' needs %d bytes of parameters, and the limit is %d; put "
                    "lists of numbers or of structs in a buffer",
                    kernel->location.file, kernel->location.line, kernel->name, bytes,
                    ABI_MAX_PARAM_BYTES));
}

static void list_params(emitter *e, bool report, bool scratch) {
  ir_kernel *kernel = e->kernel;
  abi_program *program = e->program;
  int count = 0;
  e->params = IR_NEW(kernel, ir_value *, kernel->leaf_count + 2);
  for (int i = 0; i < kernel->leaf_count; i++)
    if (kernel->leaves[i]->op == IR_PARAM && e->uses[kernel->leaves[i]->id])
      e->params[count++] = kernel->leaves[i];
  qsort(e->params, (size_t)count, sizeof(ir_value *), compare_params);
  if (kernel->arg_count > ABI_MAX_ARGS || kernel->tiling.map_count) check_param_bytes(e, count);
  program->params = emit_calloc(kernel, count + 2, sizeof *program->params);
  for (int i = 0; i < count; i++) {
    program->params[i] = e->params[i]->param;
    e->names[e->params[i]->id] = emit_claim_name(e, param_name(e, e->params[i]->param));
  }
  if (report) program->params[count++].kind = ABI_PARAM_REPORT;
  if (scratch) program->params[count++].kind = ABI_PARAM_SCRATCH;
  program->param_count = count;
}

static void list_steps(emitter *e) {
  abi_program *program = e->program;
  program->steps = emit_calloc(e->kernel, e->kernel->step_count, sizeof *program->steps);
  for (int i = 0; i < e->kernel->step_count; i++) program->steps[i] = e->kernel->steps[i];
  program->step_count = e->kernel->step_count;
}

static void list_arrays(emitter *e) {
  ir_kernel *kernel = e->kernel;
  abi_program *program = e->program;
  program->arrays = emit_calloc(kernel, kernel->leaf_count, sizeof *program->arrays);
  for (int i = 0; i < kernel->leaf_count; i++) {
    const ir_value *leaf = kernel->leaves[i];
    if (leaf->op != IR_ADDRESS || !e->uses[leaf->id]) continue;
    ir_array *array = leaf->array;
    const char *name = array->name ? array->name : "array";
    e->names[leaf->id] = array->symbol = emit_claim_name(e, name);
    if (array->space == IR_TABLE) continue;
    abi_array *listed = &program->arrays[program->array_count++];
    listed->type = array->element;
    listed->size = base_type_size((base_type){array->element, array->compound});
    listed->per_thread = array->space == IR_LOCAL;
    memcpy(listed->shape, array->shape, sizeof listed->shape);
    listed->name = emit_copy(kernel, name);
    // The C++ ABI's name for a static variable of an extern "C" function.
    listed->symbol = emit_copy(
        kernel, array->count ? ir_format(kernel, "_ZZ%zu%sE%zu%s", strlen(program->entry),
                                         program->entry, strlen(array->symbol), array->symbol)
                             : "mw_dynamic_shared");
  }
}

static bool has_site(const ir_value *value) {
  return ir_has(value, IR_CHECKS) || value->op == IR_PRINT;
}

static void add_site(emitter *e, const ir_value *value) {
  abi_program *program = e->program;
  e->sites[value->id] = program->site_count;
  abi_site *site = &program->sites[program->site_count++];
  site->line = value->location.line;
  site->file = emit_copy(e->kernel, value->location.file);
  site->text = emit_copy(e->kernel, value->site->text);
  site->kind = value->site->kind;
  if (value->site->array) site->array = emit_copy(e->kernel, value->site->array);
  uint64_t id =
      XXH3_64bits_withSeed(site->file, strlen(site->file), program->id + (uint64_t)site->line);
  program->id = XXH3_64bits_withSeed(site->text, strlen(site->text), id);
}

void emit_begin(emitter *e, bool always_report) {
  ir_kernel *kernel = e->kernel;
  e->names = IR_NEW(kernel, const char *, kernel->value_count);
  e->uses = IR_NEW(kernel, int, kernel->value_count);
  e->sites = IR_NEW(kernel, int, kernel->value_count);
  int sites = 0;
  size_t values = (size_t)kernel->leaf_count, room = 16;
  bool report = always_report, scratch = false;
  for (int b = 0; b < kernel->block_count; b++) {
    if (kernel->blocks[b]->exit == IR_BRANCH) e->uses[kernel->blocks[b]->condition->id]++;
    for (const ir_value *value = kernel->blocks[b]->first; value; value = value->next, values++) {
      for (int i = 0; i < value->count; i++) e->uses[value->args[i]->id]++;
      sites += has_site(value);
      report |= ir_has(value, IR_STOPS);
      scratch |= value->op == IR_BARRIER && value->intrinsic->scope == SCOPE_GRID;
    }
  }
  while (room < 2 * values) room *= 2;
  e->taken = ir_alloc(kernel, 1, sizeof *e->taken + room * sizeof *e->taken->slots);
  e->taken->mask = room - 1;
  const char *given = kernel->request->name;
  e->program->entry =
      emit_copy(kernel, given ? ir_format(kernel, "%s_kernel", emit_identifier(kernel, given))
                              : "lua_kernel");
  list_params(e, report || scratch, scratch);
  list_steps(e);
  list_arrays(e);
  e->program->sites = emit_calloc(kernel, sites, sizeof *e->program->sites);
  IR_EACH_VALUE(kernel, value) {
    if (has_site(value)) add_site(e, value);
    if (value->type != IR_VOID && !(e->inlined && e->inlined(e, value)))
      e->names[value->id] = emit_claim_name(e, value->name);
  }
  e->program->id |= 1;
  e->named = kernel->value_count;
}

static void make_room_for_sites(emitter *e, int count) {
  abi_program *program = e->program;
  abi_site *longer = emit_calloc(e->kernel, count, sizeof *longer);
  memcpy(longer, program->sites, (size_t)program->site_count * sizeof *longer);
  free(program->sites);
  program->sites = longer;
}

int emit_add_places(emitter *e, const ir_value *const *values, int count) {
  int first = e->program->site_count;
  make_room_for_sites(e, first + count);
  for (int i = 0; i < count; i++) {
    abi_site *site = &e->program->sites[e->program->site_count++];
    site->line = values[i]->location.line;
    site->file = emit_copy(e->kernel, values[i]->location.file ? values[i]->location.file : "?");
    site->text = emit_copy(e->kernel, "");
  }
  return first;
}

void emit_continue(emitter *e) {
  ir_kernel *kernel = e->kernel;
  abi_program *program = e->program;
  size_t old = (size_t)e->named;
  e->names =
      memcpy(IR_NEW(kernel, const char *, kernel->value_count), e->names, old * sizeof *e->names);
  e->sites = memcpy(IR_NEW(kernel, int, kernel->value_count), e->sites, old * sizeof *e->sites);
  int sites = program->site_count;
  IR_EACH_VALUE(kernel, value) sites += value->id >= e->named && has_site(value);
  make_room_for_sites(e, sites);
  IR_EACH_VALUE(kernel, value) {
    if (value->id < e->named) continue;
    if (has_site(value)) add_site(e, value);
    e->names[value->id] = ir_format(kernel, "mw_value%d", value->id);
  }
  program->id |= 1;
  e->named = kernel->value_count;
}
