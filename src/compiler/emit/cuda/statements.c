// Writes a kernel as CUDA C++: its signature, its arrays, and each statement.
#include "compiler/emit/cuda/cuda.h"

#include <inttypes.h>
#include <string.h>

static const char BASIC_HELPERS[] = {
#include "compiler/emit/cuda/helpers_basic.inc.h"
};

static const char HELPERS[] = {
#include "compiler/emit/cuda/helpers.inc.h"
};

static const char COLLECTIVE_HELPERS[] = {
#include "compiler/emit/cuda/helpers_collective.inc.h"
};

static const char MATHS_HELPERS[] = {
#include "compiler/emit/cuda/helpers_maths.inc.h"
};

static const char FOREIGN_HELPERS[] = {
#include "compiler/emit/cuda/helpers_foreign.inc.h"
};

static const char FAULT_HELPERS[] = {
#include "compiler/emit/cuda/helpers_faults.inc.h"
};

static const char PAIR_HELPERS[] = {
#include "compiler/emit/cuda/helpers_pairs.inc.h"
};

static const char TILE_HELPERS[] = {
#include "compiler/emit/cuda/helpers_tiles.inc.h"
};

enum { MAX_INDENT = 40, MAX_INLINE_DEPTH = 8 };

static void put(emitter *e, const char *text) { base_text_add(e->out, text); }

// #line gives NVRTC's line tables the Lua lines. Lines count on after one, so it is often repeated.
static void mark_place(emit_writer *w, ir_location location) {
  emitter *e = w->e;
  bool same_file = w->place.file && strcmp(w->place.file, location.file) == 0;
  if (same_file && w->place.line == location.line) return;
  if (e->kernel->request->listing) {
    base_text_printf(e->out, "\n%*s// ", 2 * w->indent, "");
    if (!same_file) base_text_add_c_string(e->out, location.file);
    base_text_printf(e->out, "%sline %d", same_file ? "" : ", ", location.line);
  } else {
    base_text_printf(e->out, "\n#line %d%s", location.line, same_file ? "" : " ");
    if (!same_file) base_text_add_c_string(e->out, location.file);
  }
  w->place = location;
}

void emit_line(emit_writer *w, ir_location location, const char *text) {
  if (!w->e->kernel->request->listing) w->place.line++;
  if (location.file && location.line > 0) mark_place(w, location);
  put(w->e, "\n");
  for (int i = 0; i < w->indent && i < MAX_INDENT; i++) base_text_add_bytes(w->e->out, "  ", 2);
  put(w->e, text);
}

static bool is_on_words(const ir_value *value) {
  return value->op == IR_PAIR || value->op == IR_PAIR_PART || value->op == IR_PACKED;
}

static void write_operand(emitter *e, const ir_value *value, int precedence) {
  static const char *const queries[] = {[IR_THREAD_IDX] = "threadIdx",
                                        [IR_BLOCK_IDX] = "blockIdx",
                                        [IR_BLOCK_DIM] = "blockDim",
                                        [IR_GRID_DIM] = "gridDim"};
  if (ir_has(value, IR_QUERY) && !e->names[value->id]) {
    if (value->type != IR_U32) base_text_printf(e->out, "(%s)", emit_type(value->type));
    if (value->op == IR_CLUSTER_RANK)
      put(e, "mw_cluster_rank()");
    else
      base_text_printf(e->out, "%s.%c", queries[value->op], 'x' + value->axis);
  } else if (value->op == IR_PARAM && value->param.kind == ABI_PARAM_MAP) {
    base_text_printf(e->out, "(long long)&%s", e->names[value->id]);
  } else if (e->names[value->id]) {
    put(e, e->names[value->id]);
  } else if (is_on_words(value)) {
    emit_word_operation(e, value);
  } else if (value->op == IR_ADVANCE) {
    put(e, "mw_advance(");
    emit_operand(e, value->args[0], EMIT_ANY);
    put(e, ", ");
    emit_operand(e, value->args[1], EMIT_ANY);
    put(e, ")");
  } else if (value->op == IR_ELEMENT || value->op == IR_BYTES) {
    emit_action(e->dialect, value);
  } else {
    emit_operation(e, value, precedence);
  }
}

static bool is_pair(const ir_value *vector) { return vector->dtype == BASE_C64; }

static bool holds_words(const ir_value *access) {
  bool is_vector = access->op == IR_LOAD_VECTOR || access->op == IR_STORE_VECTOR;
  return is_vector && access->dtype == BASE_F32 && emit_is_half(access->args[0]->dtype);
}

void emit_declarator(emit_writer *w, const ir_value *value) {
  const char *name = w->e->names[value->id], *element = base_dtypes[value->dtype].c_name;
  if (value->type == IR_POINTER)
    base_text_printf(w->e->out, "%s *%s", element, name);
  else if (value->op == IR_ASSEMBLY)
    base_text_printf(w->e->out, "mw_results<%s, %d> %s", element, value->assembly->result_count,
                     name);
  else if (value->type == IR_VECTOR && is_pair(value))
    base_text_printf(w->e->out, "mw_c64 %s", name);
  else if (value->op == IR_LOAD_VECTOR && value->is_short)
    base_text_printf(w->e->out, "mw_short<%s> %s", element, name);
  else if (value->type == IR_VECTOR)
    base_text_printf(w->e->out, "mw_vector<%s> %s", element, name);
  else if (value->op == IR_REDUCE && value->intrinsic->lowering == LOWER_SCAN)
    base_text_printf(w->e->out, "mw_totals<%s> %s", emit_type(value->type), name);
  else
    base_text_printf(w->e->out, "%s %s", emit_type(value->type), name);
}

// A pointer variable is not const, though some of what it is given may be.
void emit_assigned(emit_writer *w, const ir_value *variable, const ir_value *value) {
  bool casts = variable->type == IR_POINTER && value->op == IR_PARAM;
  if (casts) base_text_printf(w->e->out, "(%s *)", base_dtypes[variable->dtype].c_name);
  emit_operand(w->e, value, EMIT_ANY);
}

void emit_as(emitter *e, const char *before, ir_type type, const ir_value *value) {
  put(e, before);
  if (ir_is_constant(value) && ir_is_integer(type)) {
    emit_operand(e, ir_integer(e->kernel, type, value->integer), EMIT_ANY);
    return;
  }
  if (value->type != type) base_text_printf(e->out, "(%s)", emit_type(type));
  emit_operand(e, value, value->type == type ? EMIT_ANY : EMIT_TIGHT);
}

static const char *function_for(emitter *e, const ir_value *value) {
  const compiler_intrinsic *row = value->intrinsic;
  return row->builtin ? row->builtin : ir_format(e->kernel, "mw_%s", row->name);
}

static const char *vector_function(emitter *e, const char *verb, const ir_value *access) {
  const char *kind = is_pair(access) ? "c64" : access->is_short ? "short" : "vector";
  return ir_format(e->kernel, "mw_%s_%s", verb, kind);
}

// `function(&pointer[index], values...`, left open.
static void write_memory_call(emitter *e, const char *function, const ir_value *value,
                              const char *before_values) {
  base_text_printf(e->out, "%s(%s&", function, holds_words(value) ? "(float *)" : "");
  emit_element(e, value);
  for (int i = 2; i < value->count; i++) {
    put(e, i == 2 ? before_values : ", ");
    emit_stored(e, holds_words(value) ? BASE_F32 : value->args[0]->dtype, value->args[i]);
  }
}

static void write_sync(emitter *e, const ir_value *value) {
  bool is_barrier = value->op == IR_BARRIER;
  if (is_barrier && value->intrinsic->scope == SCOPE_GRID) {
    put(e, "if (!mw_sync_grid(scratch, mw_phase, report)) return");
    return;
  }
  base_text_printf(e->out, "%s(", function_for(e, value));
  if (value->count) emit_as(e, "", is_barrier ? IR_U32 : IR_I64, value->args[0]);
  put(e, ")");
}

// CUDA takes the mask first, and the IR has it last.
static void write_warp_call(emitter *e, const ir_value *value) {
  put(e, function_for(e, value));
  if (value->count == 0) {
    put(e, "()");
    return;
  }
  const ir_value *data = value->args[0];
  emit_as(e, "(", IR_U32, ir_last_operand(value));
  emit_as(e, ", ", data->type == IR_BOOL && value->op == IR_SHUFFLE ? IR_I32 : data->type, data);
  for (int i = 1; i < value->count - 1; i++) emit_as(e, ", ", IR_I32, value->args[i]);
  put(e, ")");
}

// A half is kept as its bits, so C++ cannot tell its helper by its type.
static void write_atomic(emitter *e, const ir_value *value) {
  base_dtype dtype = value->args[0]->dtype;
  const char *function = function_for(e, value), *type = base_dtypes[dtype].name;
  if (emit_is_half(dtype))
    function = ir_format(e->kernel, "mw_%s_to_f32(%s_%s", type, function, type);
  write_memory_call(e, function, value, ", ");
  put(e, emit_is_half(dtype) ? "))" : ")");
}

static void write_report(emitter *e, const ir_value *value) {
  bool prints = value->op == IR_PRINT;
  int first = emit_first_reported(value);
  if (prints) {
    put(e, "mw_print");
  } else if (!e->kernel->request->uncorrected && value->op == IR_CHECK &&
             ir_is_constant(value->args[0])) {
    put(e, "mw_fault_exit");
  } else {
    put(e, "if (");
    emit_failure(e, value);
    put(e, e->kernel->request->uncorrected ? ") return mw_fault" : ") mw_fault_exit");
  }
  base_text_printf(e->out, "(report, %d", e->sites[value->id]);
  for (int i = first; i < (prints ? value->count : first + 2); i++) {
    put(e, ", ");
    if (i < value->count)
      emit_reported(e, value->args[i]);
    else
      put(e, "0");
  }
  put(e, ")");
}

void emit_action(emit_writer *w, const ir_value *value) {
  emitter *e = w->e;
  switch (value->op) {
  case IR_STORE:
    emit_element(e, value);
    put(e, " = ");
    emit_stored_part(e, value->args[0]->dtype, value->args[2]);
    break;
  case IR_PAIR:
  case IR_PAIR_PART:
  case IR_PACKED: emit_word_operation(e, value); break;
  case IR_ATOMIC: write_atomic(e, value); break;
  case IR_LOAD_VECTOR:
    write_memory_call(e, vector_function(e, "load", value), value, ", ");
    put(e, ")");
    break;
  case IR_STORE_VECTOR:
    write_memory_call(e, vector_function(e, "store", value), value, ", {{");
    put(e, "}})");
    break;
  case IR_ELEMENT:
    emit_loaded(e, base_dtype_part(value->args[0]->dtype), value->type,
                ir_format(e->kernel, "%s.at[%d]", e->names[value->args[0]->id], value->element));
    break;
  case IR_BYTES:
    base_text_printf(e->out, "mw_bytes<%" PRId64 ">(", value->args[1]->integer);
    emit_operand(e, value->args[0], EMIT_ANY);
    put(e, ")");
    break;
  case IR_FENCE:
  case IR_BARRIER: write_sync(e, value); break;
  case IR_SHUFFLE:
  case IR_VOTE: write_warp_call(e, value); break;
  case IR_REDUCE: emit_reduction(e, value); break;
  case IR_SCANNED: emit_scanned(e, value); break;
  case IR_FOREIGN: emit_foreign_call(e, value); break;
  case IR_ASSEMBLY: emit_assembly(e, value); break;
  case IR_TOGETHER: emit_together(e); break;
  case IR_POLL: put(e, "if (mw_stopped(report, mw_turns)) return"); break;
  case IR_CHECK:
  case IR_CHECK_INDEX:
  case IR_PRINT: write_report(e, value); break;
  default:
    if (value->type == IR_POINTER && value->op != IR_RECAST)
      base_text_printf(e->out, "(%s *)", base_dtypes[value->dtype].c_name);
    emit_operation(e, value, value->type == IR_POINTER ? EMIT_TIGHT : EMIT_ANY);
  }
}

// Where a value's one use is, for deciding whether to write it there.
typedef struct {
  const ir_block *block; // NULL if the use needs a variable
  int line, depth;
  int stores;   // how many stores and barriers of the block come after the statement that uses it
  bool renames; // a phi: the Lua variable's next value needs no name of its own
} use;

static void note_operands(use *uses, const ir_value *user, use at) {
  for (int i = 0; i < user->count; i++) {
    // A check writes the values that it reports twice.
    bool repeated = user->op == IR_CHECK_INDEX;
    uses[user->args[i]->id] = repeated ? (use){0} : at;
  }
}

// A value is written in place if it is used once, in its own block, and nothing that could change
// it comes between. A load also stays on its Lua line, for the sake of tools.
static void choose_inlined(emit_writer *w, use *uses, const ir_block *block) {
  use end = {.block = block, .line = block->location.line};
  if (block->exit == IR_BRANCH) uses[block->condition->id] = end;
  for (int s = 0; s < ir_successor_count(block); s++) {
    int edge = ir_edge_index(block, block->successors[s]);
    IR_EACH_PHI(block->successors[s], phi) {
      const ir_value *operand = phi->args[edge];
      uses[operand->id] = (use){block, operand->location.line, 0, 0, true};
    }
  }
  int stores = 0;
  for (const ir_value *value = block->last; value && value->op != IR_PHI; value = value->previous) {
    use at = uses[value->id];
    bool movable =
        ir_has(value, IR_PURE) || (value->op == IR_LOAD && at.line == value->location.line);
    bool used_once_here = w->e->uses[value->id] == 1 && at.block == block && at.stores == stores;
    bool is_element = value->op == IR_ADVANCE && value->args[1]->op == IR_BYTES;
    bool wants_variable =
        (value->name && !at.renames) || (value->type == IR_POINTER && !is_element);
    w->inlined[value->id] =
        movable && used_once_here && !wants_variable && at.depth < MAX_INLINE_DEPTH;
    stores += ir_has(value, IR_WRITES | IR_ORDERS);
    note_operands(uses, value,
                  w->inlined[value->id] ? (use){block, at.line, at.depth + 1, stores, false}
                                        : (use){block, value->location.line, 0, stores, false});
  }
}

static bool is_inlined(emitter *e, const ir_value *value) {
  emit_writer *w = e->dialect;
  if (!w->inlined) {
    w->inlined = IR_NEW(e->kernel, bool, e->kernel->value_count);
    use *uses = IR_NEW(e->kernel, use, e->kernel->value_count);
    for (int b = 0; b < e->kernel->block_count; b++) choose_inlined(w, uses, e->kernel->blocks[b]);
  }
  // PTX writes its results, though none may be used.
  return w->inlined[value->id] || (e->uses[value->id] == 0 && value->op != IR_ASSEMBLY);
}

static void write_param(emit_writer *w, int index) {
  emitter *e = w->e;
  const ir_value *param = e->params[index];
  if (!param) {
    w->has_grid |= e->program->params[index].kind == ABI_PARAM_SCRATCH;
    put(e, e->program->params[index].kind == ABI_PARAM_REPORT ? "mw_report *report"
                                                              : "mw_grid *scratch");
  } else if (param->param.kind == ABI_PARAM_MAP) {
    base_text_printf(e->out, "const __grid_constant__ mw_tensor_map %s", e->names[param->id]);
  } else if (param->type == IR_POINTER && !(e->kernel->access[param->param.arg] & ABI_WRITES)) {
    // Only what nobody writes is restrict: on the rest it would let loads move across barriers.
    base_text_printf(e->out, "const %s *%s%s", base_dtypes[param->dtype].c_name,
                     e->kernel->request->facts.distinct ? "__restrict__ " : "",
                     e->names[param->id]);
  } else {
    emit_declarator(w, param);
  }
}

static void write_array(emit_writer *w, const ir_array *array) {
  emitter *e = w->e;
  const char *type = base_dtypes[array->dtype].c_name;
  emit_line(w, (ir_location){0}, "");
  if (array->count == 0) {
    base_text_printf(e->out, "%s *%s = (%s *)mw_dynamic_shared;", type, array->symbol, type);
    return;
  }
  put(e, array->space == IR_TABLE    ? "static const"
         : array->space == IR_SHARED ? "__shared__ __align__(16)"
                                     : "__align__(16)");
  base_text_printf(e->out, " %s %s[%" PRId64 "]", type, array->symbol, array->count);
  if (array->space == IR_TABLE) {
    put(e, " = ");
    emit_table(e, array);
    w->place.file = NULL;
  }
  put(e, ";");
}

// A thread's index, under the name that the script gave it.
static void write_query(emit_writer *w, const ir_value *query) {
  const char *name = emit_claim_name(w->e, query->name);
  emit_line(w, (ir_location){0}, "const ");
  base_text_printf(w->e->out, "%s %s = ", emit_type(query->type), name);
  write_operand(w->e, query, EMIT_ANY);
  put(w->e, ";");
  w->e->names[query->id] = name;
}

static bool polls(const ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_POLL) return true;
  return false;
}

void emit_cuda(emitter *e) {
  ir_kernel *kernel = e->kernel;
  emit_writer w = {.e = e};
  e->dialect = &w;
  e->operand = write_operand;
  e->inlined = is_inlined;
  e->function = kernel->request->uncorrected ? NULL : emit_maths_function;
  emit_prepare(kernel);
  ir_inspect(kernel, "prepare");
  emit_begin(e, false);
  emit_foreign_sources(&w);
  emit_premises(e);
  int registers = kernel->request->max_registers;
  if (registers) // NVRTC has had the attribute since 12.4
    put(e, "\n#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1204\n"
           "#define __maxnreg__(count)\n#endif");
  emit_line(&w, kernel->location, "extern \"C\" __global__ void ");
  if (registers)
    base_text_printf(e->out, "__maxnreg__(%d) ", registers);
  else if (kernel->tiling.threads)
    base_text_printf(e->out, "__launch_bounds__(%u, 1) ",
                     kernel->tiling.threads + kernel->tiling.producers);
  base_text_printf(e->out, "%s(", e->program->entry);
  w.indent = 2;
  for (int i = 0, start = 0; i < e->program->param_count; i++) {
    if (i) put(e, ",");
    abi_param_kind kind = e->program->params[i].kind;
    bool describes = kind == ABI_PARAM_DIM || kind == ABI_PARAM_STRIDE || kind == ABI_PARAM_ORIGIN;
    bool same_arg = i && describes && i - start < 3;
    if (same_arg) {
      put(e, " ");
    } else {
      emit_line(&w, (ir_location){0}, "");
      start = i;
    }
    write_param(&w, i);
  }
  put(e, ") {");
  w.indent = 1;
  for (int i = 0; i < kernel->leaf_count; i++) {
    const ir_value *leaf = kernel->leaves[i];
    if (leaf->op == IR_ADDRESS && e->uses[leaf->id]) write_array(&w, leaf->array);
    if (ir_has(leaf, IR_QUERY) && leaf->name && e->uses[leaf->id]) write_query(&w, leaf);
  }
  if (kernel->tiling.shared)
    emit_line(&w, (ir_location){0}, "const unsigned mw_tiles = mw_tile_memory();");
  if (polls(kernel)) emit_line(&w, (ir_location){0}, "unsigned mw_turns = 0;");
  if (w.has_grid) emit_line(&w, (ir_location){0}, "unsigned mw_phase = 0;");
  emit_structure(&w);
  put(e, "\n}\n");
  emit_finish(e,
              ir_format(kernel, "%s#define MW_PROGRAM 0x%" PRIx64 "ULL\n#define MW_LOG_WORDS %d\n",
                        kernel->request->listing ? "" : "#line 1 \"<moonwarp>\"\n", e->program->id,
                        ABI_LOG_WORDS),
              BASIC_HELPERS,
              (const char *[]){HELPERS, COLLECTIVE_HELPERS, MATHS_HELPERS, FOREIGN_HELPERS,
                               FAULT_HELPERS, PAIR_HELPERS, TILE_HELPERS, NULL});
  e->dialect = NULL;
}
