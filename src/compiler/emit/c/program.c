// The C dialect: the program around a block's function, and the choice of schedules.
#include "compiler/emit/c/gathers.h"
#include "compiler/emit/c/maths.h"

static const char BLOCK_ABI[] = {
#include "base/block.inc.h"
};

// By its costs for a Cortex-A78 or a Neoverse N1, GCC would leave all arithmetic of f64 scalar.
static const char TUNING[] =
    "#if defined(__aarch64__) && !defined(__ARM_FEATURE_SVE) && !defined(__clang__)\n"
    "#pragma GCC target(\"tune=generic\")\n"
    "#endif\n";

static const char BASIC_HELPERS[] = {
#include "compiler/emit/c/helpers_basic.inc.h"
};

static const char HELPERS[] = {
#include "compiler/emit/c/helpers.inc.h"
};

static const char ROW_HELPERS[] = {
#include "compiler/emit/c/helpers_rows.inc.h"
};

static const char *const AXES[] = {"x", "y", "z"};

void cgen_open_frame(cgen *c) {
  const ir_kernel *kernel = c->kernel;
  for (const ir_array *array = kernel->arrays; array; array = array->next) {
    if (array->space != IR_TABLE || !array->symbol || c->written) continue;
    cgen_write(c, "static const %s %s[] = ", base_dtypes[array->dtype].c_name, array->symbol);
    emit_table(c->e, array);
    cgen_write(c, ";\n");
  }
  cgen_write(c, "typedef struct {\n");
  for (const ir_array *array = kernel->arrays; array; array = array->next)
    if (array->space == IR_SHARED && array->count && array->symbol)
      cgen_write(c, "_Alignas(64) %s %s[%d];\n", base_dtypes[array->dtype].c_name, array->symbol,
                 (int)array->count);
}

// `restrict` would let the C compiler move accesses across what orders them with other blocks'.
static bool buffers_are_private(const cgen *c) {
  IR_EACH_VALUE(c->kernel, value) {
    if (value->op == IR_FENCE || value->op == IR_POLL) return false;
    if (value->op == IR_ATOMIC && value->args[0]->space == IR_GLOBAL) return false;
  }
  return c->kernel->request->facts.distinct;
}

// A fault names a block and a thread in it, which are not a strip's.
static void write_fault_macro(cgen *c, const char *thread) {
  const uint16_t *block = c->kernel->request->facts.block;
  cgen_write(c, "#undef mw_faulting_thread\n#define mw_faulting_thread ");
  if (c->strip_blocks)
    cgen_write(c,
               "(mw_self->index[0] += %s %% %d / %d, "
               "(mw_strip_z * %d + mw_strip_y + %s / %d) * %d + %s %% %d)\n",
               thread, c->size[0], block[0], block[1], thread, c->size[0], block[0], thread,
               block[0]);
  else
    cgen_write(c, "%s\n", thread);
}

// Without `hot`, GCC takes the code after a few loops to be rarely run, and does not vectorise it.
void cgen_open_block(cgen *c, const char *thread) {
  cgen_write(c, "} mw_memory%d;\n", c->written);
  write_fault_macro(c, thread);
  cgen_write(c,
             "\nstatic inline __attribute__((hot)) void mw_block%d(mw_task *mw_self, "
             "mw_memory%d *restrict mw_frame, void *restrict mw_dynamic",
             c->written, c->written);
  if (c->strip_blocks) cgen_write(c, ",\n    int mw_strip_x, int mw_strip_y, int mw_strip_z");
  bool private = buffers_are_private(c);
  for (int i = 0; i < c->e->program->param_count; i++) {
    const ir_value *param = c->e->params[i];
    if (!param) continue;
    cgen_write(c, ",\n    %t %s%n", param, private && param->type == IR_POINTER ? "restrict " : "",
               param);
  }
  cgen_write(c, ") {\nconst volatile unsigned *mw_stop = mw_self->stop;\n"
                "int mw_nothing = 0;\n__asm__(\"\" : \"+r\"(mw_nothing));\n");
  cgen_find_opaque(c);
  for (int axis = 0; axis < 3; axis++)
    cgen_write(c, "const int mw_block_%s = mw_self->index[%d], mw_grid_%s = mw_self->grid[%d];\n",
               AXES[axis], axis, AXES[axis], axis);
  for (int axis = 0; !c->threads && axis < 3; axis++)
    cgen_write(c, "const int mw_size_%s = mw_self->block[%d];\n", AXES[axis], axis);
}

static void write_call(cgen *c, const char *strip) {
  cgen_write(c, "mw_block%d(mw_self, mw_self->frame, mw_self->dynamic_shared%s", c->written, strip);
  for (int i = 0; i < c->e->program->param_count; i++)
    if (c->e->params[i]) cgen_write(c, ", %n", c->e->params[i]);
  cgen_write(c, ");\n");
}

static void write_blocks(cgen *c) {
  cgen_write(c, "for (unsigned mw_left = mw_self->count;; mw_self->index[0]++) {\n");
  write_call(c, "");
  cgen_write(c, "if (!--mw_left || *mw_self->stop) return;\n}\n");
}

static void write_strips(cgen *c) {
  const uint16_t *block = c->kernel->request->facts.block;
  cgen_write(c,
             "const unsigned mw_from = mw_self->index[0], mw_end = mw_from + mw_self->count;\n"
             "for (int mw_z = 0; mw_z < %d; mw_z++)\nfor (int mw_y = 0; mw_y < %d; mw_y++)\n"
             "for (unsigned mw_at = mw_from; mw_at < mw_end; mw_at += %d) {\n"
             "const int mw_length = mw_end - mw_at < %d ? (mw_end - mw_at) * %d : %d;\n"
             "mw_self->index[0] = mw_at;\n",
             block[2] / c->size[2], block[1] / c->size[1], c->strip_blocks, c->strip_blocks,
             block[0], c->size[0]);
  write_call(c, ", mw_length, mw_y, mw_z");
  cgen_write(c, "if (*mw_self->stop) return;\n}\n");
}

static void write_run(cgen *c) {
  const abi_program *program = c->e->program;
  cgen_write(c, "}\n\nstatic __attribute__((hot)) void mw_run%d(mw_task *mw_self) {\n", c->written);
  for (int i = 0; i < program->param_count; i++) {
    const ir_value *param = c->e->params[i];
    if (!param) continue;
    const char *type =
        param->type == IR_POINTER ? "void *" : base_dtypes[program->params[i].type].c_name;
    cgen_write(c, "%t %n = *(%s *)mw_self->params[%d];\n", param, param, type, i);
  }
  if (c->strip_blocks)
    write_strips(c);
  else
    write_blocks(c);
  cgen_write(c, "}\n\n");
  c->written++;
}

// The mw_wait of block.inc.
static const char *wait_of(cgen *c, const ir_value *pause) {
  static const char *const barriers[] = {[SCOPE_WARP] = "MW_SYNC_WARP",
                                         [SCOPE_BLOCK] = "MW_SYNC_BLOCK",
                                         [SCOPE_CLUSTER] = "MW_SYNC_CLUSTER",
                                         [SCOPE_GRID] = "MW_SYNC_GRID"};
  if (pause->op == IR_POLL) return "MW_POLL";
  const compiler_intrinsic *row = pause->intrinsic;
  if (pause->op == IR_BARRIER) return barriers[row->scope];
  if (pause->op == IR_SHUFFLE) return "MW_SHUFFLE";
  if (pause->op == IR_VOTE) return row->vote == VOTE_ACTIVE ? "MW_ACTIVE_MASK" : "MW_VOTE";
  return ir_format(c->kernel, "MW_%s_%s", row->scope == SCOPE_BLOCK ? "BLOCK" : "WARP",
                   row->lowering == LOWER_SCAN ? "SCAN" : cgen_combination(pause));
}

static void write_export(cgen *c, int first) {
  if (c->resumable) {
    int site = emit_add_places(c->e, c->pauses, c->pause_count);
    cgen_write(c, "static const mw_pause mw_pauses[] = {\n");
    for (int i = 0; i < c->pause_count; i++) {
      const ir_value *pause = c->pauses[i];
      cgen_write(c, "{%s, %s, \"%s\", %d},\n", wait_of(c, pause), cgen_type_tag(pause->type),
                 pause->op == IR_POLL ? "a loop" : pause->intrinsic->name, site + i);
    }
    cgen_write(c, "{0}};\n");
  }
  if (c->written == 1)
    cgen_write(c, "const mw_code mw_program = {{mw_run0}, sizeof(mw_memory0)");
  else
    cgen_write(c,
               "const mw_code mw_program = {{mw_run%d, mw_run%d}, "
               "sizeof(union { mw_memory0 a; mw_memory1 b; })",
               first, 1 - first);
  cgen_write(c, ", %s, %d};\n", c->resumable ? "mw_pauses" : "0", c->loops);
}

void emit_c(emitter *e) {
  cgen *c = IR_NEW(e->kernel, cgen, 1);
  *c = (cgen){.e = e, .kernel = e->kernel, .threads = 1};
  for (int axis = 0; axis < 3; axis++) {
    c->size[axis] = e->kernel->request->facts.block[axis];
    c->threads *= c->size[axis];
  }
  e->operand = cgen_write_any_operand;
  e->function = cgen_maths_function;
  e->dialect = c;
  cgen_lower(c);
  for (int i = 0; i < c->kernel->block_count; i++) c->loops |= c->kernel->blocks[i]->loop != NULL;
  if (c->threads) cgen_make_strips(c);
  cgen_fuse(c);
  lockstep *l = c->threads ? cgen_try_lockstep(c) : NULL;
  cgen_choice choice = l ? cgen_choose(l) : (cgen_choice){0};
  if (!choice.lockstep || choice.both) {
    cgen_write_threads(c);
    write_run(c);
  }
  if (choice.lockstep || choice.both) {
    cgen_reuse_gathers(l);
    cgen_predicate(l);
    cgen_write_lockstep(l);
    write_run(c);
  }
  write_export(c, choice.lockstep);
  const char *head =
      ir_format(c->kernel, "%s%senum { MW_WIDTH = %d };\n", TUNING, BLOCK_ABI, l ? l->width : 1);
  emit_finish(e, head, BASIC_HELPERS,
              (const char *[]){CGEN_F32_MATHS, CGEN_F64_MATHS, HELPERS, ROW_HELPERS, NULL});
}
