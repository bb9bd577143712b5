// Scalar hidden arguments that take a place only if the code uses them.
//
// Choosing among tables reads every field of each, though the kernel may go on to use one. So the
// numbers in a table are first given places past the last real one, with `axis` as the low digit.
// When the IR is clean, those that are left in it are moved to real places.
#include "compiler/front/host.h"

enum { DIGIT = 256 };

struct front_deferred {
  const char *name;
  ir_location location; // where it was read
  int kind, place;
  bool wanted, used;
};

front_value front_defer_scalar(front *f, int kind, const char *name, bool wanted, int *number) {
  struct front_captures *c = f->captures;
  ir_kernel *kernel = f->kernel;
  *number = c->deferred_count;
  IR_PUSH(kernel, c->deferred, c->deferred_count, c->deferred_capacity,
          ((struct front_deferred){name, f->location, kind, -1, wanted, false}));
  abi_param param = {ABI_PARAM_SCALAR, BASE_I64, (uint16_t)(ABI_MAX_VALUES + *number / DIGIT),
                     (uint8_t)(*number % DIGIT)};
  if (kind == COMPILER_INTEGER || kind == COMPILER_LENGTH)
    return front_scalar(ir_param(kernel, IR_I64, param));
  param.type = kind == COMPILER_FLOAT ? BASE_F64 : BASE_I32;
  if (kind == COMPILER_FLOAT) return front_number(ir_param(kernel, IR_F64, param), FRONT_WEAK);
  // The comparison goes where it dominates every use.
  ir_value *args[] = {ir_param(kernel, IR_I32, param), ir_integer(kernel, IR_I32, 0)};
  ir_value *truth = ir_new(kernel, IR_NE, IR_BOOL, 2, args);
  truth->location = f->location;
  ir_insert(kernel->blocks[0], kernel->blocks[0]->first, truth);
  return front_scalar(truth);
}

// The scalar that a parameter or a value is, or NULL.
static struct front_deferred *deferred_at(front *f, abi_param param) {
  if (param.arg < ABI_MAX_VALUES) return NULL;
  return &f->captures->deferred[(param.arg - ABI_MAX_VALUES) * DIGIT + param.axis];
}

static struct front_deferred *deferred_of(front *f, const ir_value *value) {
  return value->op == IR_PARAM ? deferred_at(f, value->param) : NULL;
}

static void give_place(front *f, struct front_deferred *scalar) {
  ir_kernel *kernel = f->kernel;
  if (kernel->arg_count == ABI_MAX_VALUES) {
    f->location = scalar->location;
    front_give_up(f,
                  "'%s' is one value too many: a kernel takes at most %d, counting its arguments, "
                  "the numbers and buffers that it uses from them, its captured buffers and "
                  "params, and the axes of 'over'; put lists of numbers or of structs in a buffer",
                  scalar->name, ABI_MAX_VALUES);
  }
  scalar->place = kernel->arg_count++;
  kernel->args[scalar->place] = (compiler_arg){.kind = (uint16_t)scalar->kind};
  kernel->arg_names[scalar->place] = scalar->name;
}

void front_place_deferred(front *f) {
  ir_kernel *kernel = f->kernel;
  struct front_deferred *first = f->captures->deferred, *scalar;
  int count = f->captures->deferred_count;
  if (!count) return;
  IR_EACH_VALUE(kernel, value)
    for (int i = 0; i < value->count; i++)
      if ((scalar = deferred_of(f, value->args[i]))) scalar->used = true;
  // CUDA C++ and its Lua twin may use different ones, as may the backends of tiles, and every
  // target must have the same places.
  bool takes_all = f->flags & (ABI_USES_FOREIGN | ABI_USES_TILES);
  for (scalar = first; scalar < first + count; scalar++)
    if (!scalar->wanted && (scalar->used || takes_all)) give_place(f, scalar);
  for (scalar = first; scalar < first + count; scalar++)
    if (scalar->wanted) give_place(f, scalar);
  int kept = 0;
  for (int i = 0; i < kernel->leaf_count; i++) {
    ir_value *leaf = kernel->leaves[i];
    scalar = deferred_of(f, leaf);
    if (scalar && scalar->place < 0) continue;
    if (scalar)
      leaf->param = (abi_param){ABI_PARAM_SCALAR, leaf->param.type, (uint16_t)scalar->place, 0};
    kernel->leaves[kept++] = leaf;
  }
  kernel->leaf_count = kept;
  for (int i = 0; i < kernel->step_count; i++) { // the formulas of tensor maps
    abi_step *step = &kernel->steps[i];
    if (step->op == ABI_STEP_PARAM && (scalar = deferred_at(f, step->param)))
      step->param = (abi_param){ABI_PARAM_SCALAR, step->param.type, (uint16_t)scalar->place, 0};
  }
}

int front_deferred_place(front *f, int number) { return f->captures->deferred[number].place; }
