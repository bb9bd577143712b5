// Writes the CUDA C++ functions that a kernel calls, and its calls of them.
#include "compiler/emit/cuda/cuda.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static void put(emitter *e, const char *text) { base_text_add(e->out, text); }

static bool offers_halves(const emitter *e, const compiler_foreign *foreign) {
  for (int i = 0; i < foreign->param_count && !e->kernel->request->uncorrected; i++)
    if (emit_is_half(foreign->params[i].type)) return true;
  return false;
}

typedef struct {
  const char **texts;
  int count;
  uint32_t capacity;
} text_set;

// Returns whether it is new.
static bool add_text(ir_kernel *kernel, text_set *set, const char *text) {
  for (int i = 0; i < set->count; i++)
    if (strcmp(set->texts[i], text) == 0) return false;
  IR_PUSH(kernel, set->texts, set->count, set->capacity, text);
  return true;
}

// A C++ type whose objects stand for a function, with all its overloads.
static const char *callee_type(emitter *e, const char *name) {
  return ir_format(e->kernel, "mw_callee_%" PRIx64, (uint64_t)XXH3_64bits(name, strlen(name)));
}

static void write_callee_type(emit_writer *w, const ir_value *call) {
  const char *name = call->foreign->name;
  emit_line(w, call->location, "");
  base_text_printf(w->e->out,
                   "struct %s { template <class... A> __device__ auto operator()(A &&...a) -> "
                   "decltype(::%s(a...)) { return ::%s(a...); } };",
                   callee_type(w->e, name), name, name);
}

static bool points_to_compounds(const compiler_foreign *foreign) {
  for (int i = 0; i < foreign->param_count; i++)
    if (foreign->params[i].is_pointer && foreign->params[i].compound) return true;
  return false;
}

// A pointer to compounds converts to one to their numbers, or to any type of their size. The
// compiler's message has both sizes, as the arguments of a template.
static const char COMPOUNDS_POINTER[] =
    "template <int elements, int pointee> struct mw_sizes { static_assert(elements == pointee, "
    "\"the elements that are passed differ in size from what the parameter points to\"); }; "
    "template <class U, int n> struct mw_compounds { U *first; "
    "__device__ static void check(const U *) {} __device__ static void check(const void *) {} "
    "template <class T> __device__ static void check(const T *) { mw_sizes<n, sizeof(T)>(); } "
    "template <class T> __device__ operator T *() const { check((T *)0); return (T *)first; } };";

void emit_foreign_sources(emit_writer *w) {
  emitter *e = w->e;
  text_set sources = {0}, names = {0};
  IR_EACH_VALUE(e->kernel, call) {
    if (call->op != IR_FOREIGN || !add_text(e->kernel, &sources, call->foreign->source)) continue;
    put(e, "\n#line 1 ");
    base_text_add_c_string(e->out, ir_format(e->kernel, "%s.cu", call->foreign->name));
    base_text_printf(e->out, "\n%s\n", call->foreign->source);
  }
  IR_EACH_VALUE(e->kernel, call)
    if (call->op == IR_FOREIGN && offers_halves(e, call->foreign) &&
        add_text(e->kernel, &names, call->foreign->name))
      write_callee_type(w, call);
  bool has_pointer = false;
  IR_EACH_VALUE(e->kernel, call) {
    if (has_pointer || call->op != IR_FOREIGN || !points_to_compounds(call->foreign)) continue;
    emit_line(w, call->location, "");
    put(e, COMPOUNDS_POINTER);
    has_pointer = true;
  }
  w->place.file = NULL;
}

// Writes a float3 or the like, and returns the last operand that it has taken.
static ir_value *const *write_vector(emitter *e, const base_compound *type, ir_value *const *part) {
  const char *stem = type->unit == BASE_F32 ? "float" : type->unit == BASE_F64 ? "double" : "int";
  base_text_printf(e->out, "%s%d{", stem, type->field_count);
  for (int n = 0; n < type->field_count; n++) {
    base_text_printf(e->out, "%s(%s)(", n ? ", " : "", stem);
    emit_stored(e, type->unit, part[n]);
    put(e, ")");
  }
  put(e, "}");
  return part + type->field_count - 1;
}

// With `offered`, in the forms that helpers_foreign.inc describes.
static void write_arguments(emitter *e, const ir_value *call, bool offered) {
  ir_value *const *arg = call->args;
  for (int i = 0; i < call->foreign->param_count; i++, arg++) {
    base_dtype type = call->foreign->params[i].type;
    bool is_pointer = call->foreign->params[i].is_pointer, half = offered && emit_is_half(type);
    const base_compound *compound = call->foreign->params[i].compound;
    if (i) put(e, ", ");
    if (compound && !is_pointer) {
      arg = write_vector(e, compound, arg);
      continue;
    }
    if (compound)
      base_text_printf(e->out, "mw_compounds<%s, %u>{", base_dtypes[compound->unit].c_name,
                       compound->size);
    if (half)
      base_text_printf(e->out, "mw_%s<mw_type_%s>{", is_pointer ? "halves" : "half",
                       base_dtypes[type].name);
    if (is_pointer) {
      emit_operand(e, *arg++, EMIT_TIGHT);
      put(e, " + ");
      emit_operand(e, *arg, EMIT_TIGHT);
    } else {
      emit_stored(e, type, *arg);
    }
    if (half && !is_pointer) {
      put(e, ", ");
      emit_operand(e, *arg, EMIT_ANY);
    }
    if (half || compound) put(e, "}");
  }
}

void emit_foreign_call(emitter *e, const ir_value *call) {
  const compiler_foreign *foreign = call->foreign;
  const base_dtype_info *result = &base_dtypes[foreign->result];
  bool corrected = !e->kernel->request->uncorrected, offered = offers_halves(e, foreign);
  bool gives_half = corrected && foreign->has_result && emit_is_half(foreign->result);
  if (gives_half)
    base_text_printf(e->out, "mw_%s_to_f32(mw_%s_result(", result->name, result->name);
  else if (foreign->has_result)
    base_text_printf(e->out, "(%s)", result->c_name);
  if (offered)
    base_text_printf(e->out, "mw_call_with_halves(%s{}, ", callee_type(e, foreign->name));
  else
    base_text_printf(e->out, "::%s(", foreign->name);
  write_arguments(e, call, offered);
  put(e, gives_half ? ")))" : ")");
}
