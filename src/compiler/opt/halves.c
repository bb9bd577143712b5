// Keeps 16-bit floats two to a register, and computes on both at once where no bit changes.
//
// A kernel computes on halves in f32. An f32 has at least twice a half's digits and two more, so
// the sum, difference or product of two halves, rounded to f32 and then to a half, is what one
// rounding gives: the packed instruction's result. That is not true of a multiply-add, which is
// left alone. Negation, abs, min, max and a choice commute with rounding, for any operands.
//
// pass_halves looks at one value at a time. Where it can, it makes a word, one side of which is the
// value once rounded, and has whatever rounds the value take that side:
//
//   f16(PART0 x + PART0 y)        PART0 (x + y)
//   f16(PART1 x + PART1 y)        PART1 (x + y)        pass_simplify finds the two sums to be one
//   f16(PART1 x * f16(s))         PART1 (x * PAIR(s, s))
//
// pass_pairs then puts together the two sides that are paired again. See merge.
#include "compiler/opt/pass.h"

enum { MAX_MERGE_DEPTH = 64 };

// Any side would give the right result. The one that a value comes from is likely to be shared.
typedef enum { NO_SIDE, LOW, HIGH } side;

typedef struct {
  side side;
  bool is_exact;    // `dtype` holds it as it is
  base_dtype dtype; // if it is exact or has a word
  ir_value *word;   // NULL, or one that has the value, rounded, on its side
} half;

static bool is_half(base_dtype dtype) { return dtype == BASE_F16 || dtype == BASE_BF16; }

static ir_value *insert_pair(ir_kernel *kernel, ir_value *at, base_dtype dtype, ir_value *low,
                             ir_value *high) {
  ir_value *pair = pass_insert(kernel, at, IR_PAIR, IR_F32, low, high);
  pair->dtype = dtype;
  return pair;
}

static ir_value *insert_part(ir_kernel *kernel, ir_value *at, base_dtype dtype, ir_value *word,
                             side which) {
  ir_value *part = pass_insert(kernel, at, IR_PAIR_PART, IR_F32, word, NULL);
  part->dtype = dtype;
  part->element = which == HIGH;
  return part;
}

// --- Vectors of words ---

// A double must not be rounded to f32 on the way.
static ir_value *as_f32(ir_kernel *kernel, ir_value *at, base_dtype dtype, ir_value *value) {
  if (value->type == IR_F32) return value;
  ir_value *rounded = pass_insert(kernel, at, IR_NARROW, IR_F32, value, NULL);
  rounded->dtype = dtype;
  return rounded;
}

static void store_words(ir_kernel *kernel, ir_value *store) {
  base_dtype dtype = store->dtype;
  ir_value **values = store->args + 2;
  int words = (store->count - 2) / 2;
  for (int i = 0; i < words; i++) {
    ir_value *low = as_f32(kernel, store, dtype, values[2 * (size_t)i]);
    ir_value *high = as_f32(kernel, store, dtype, values[2 * (size_t)i + 1]);
    values[i] = insert_pair(kernel, store, dtype, low, high);
  }
  store->count = 2 + words;
  store->dtype = BASE_F32;
}

static void take_from_word(ir_kernel *kernel, ir_value *element) {
  ir_value *vector = element->args[0];
  ir_value *word = pass_insert(kernel, element, IR_ELEMENT, IR_F32, vector, NULL);
  word->element = element->element / 2;
  pass_rewrite(element, IR_PAIR_PART, word, NULL);
  element->dtype = vector->args[0]->dtype;
  element->element %= 2;
}

static bool move_words(ir_kernel *kernel) {
  bool changed = false, are_joined = false;
  IR_EACH_VALUE(kernel, value)
    are_joined |= value->type == IR_VECTOR && value->op != IR_LOAD_VECTOR && is_half(value->dtype);
  IR_EACH_VALUE(kernel, value) {
    bool is_stored = value->op == IR_STORE_VECTOR && is_half(value->dtype);
    bool is_taken = value->op == IR_ELEMENT && !are_joined && is_half(value->args[0]->dtype);
    if (is_stored) store_words(kernel, value);
    if (is_taken) take_from_word(kernel, value);
    changed |= is_stored || is_taken;
  }
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_LOAD_VECTOR && !are_joined && is_half(value->dtype))
      value->dtype = BASE_F32;
  return changed;
}

// --- What is known of each value ---

static bool commutes_with_rounding(const ir_value *value) {
  ir_op op = value->op;
  return op == IR_NEG || op == IR_ABS || op == IR_MIN || op == IR_MAX || op == IR_SELECT;
}

static int first_number(const ir_value *value) { return value->op == IR_SELECT; }

static bool is_exact(const half *halves, const ir_value *value, base_dtype dtype) {
  if (ir_is_constant(value)) return base_round(dtype, value->number) == value->number;
  return halves[value->id].is_exact && halves[value->id].dtype == dtype;
}

static bool has_exact_operands(const half *halves, const ir_value *value, base_dtype dtype) {
  for (int i = first_number(value); i < value->count; i++)
    if (!is_exact(halves, value->args[i], dtype)) return false;
  return true;
}

// The type of the first operand that has one; and the first side that one has.
static half from_operands(const half *halves, const ir_value *value) {
  half found = {.dtype = BASE_F32};
  for (int i = first_number(value); i < value->count; i++) {
    const half *operand = &halves[value->args[i]->id];
    if (!found.side) found.side = operand->side;
    if (!is_half(found.dtype) && (operand->is_exact || operand->word)) found.dtype = operand->dtype;
  }
  found.is_exact = is_half(found.dtype) && (commutes_with_rounding(value) || value->op == IR_PHI) &&
                   has_exact_operands(halves, value, found.dtype);
  return found;
}

static half describe(const half *halves, const ir_value *value) {
  if (value->type != IR_F32 || value->op == IR_PAIR) return (half){0};
  switch (value->op) {
  case IR_PAIR_PART: return (half){value->element ? HIGH : LOW, true, value->dtype, value->args[0]};
  case IR_LOAD: return (half){NO_SIDE, is_half(value->args[0]->dtype), value->args[0]->dtype, NULL};
  case IR_NARROW:
  case IR_HALF_VALUE:
    return (half){halves[value->args[0]->id].side, is_half(value->dtype), value->dtype, NULL};
  default:
    return ir_has(value, IR_PURE) || value->op == IR_PHI ? from_operands(halves, value) : (half){0};
  }
}

// --- Phis of words ---

static void pair_phis(ir_kernel *kernel, base_dtype dtype, ir_value *low, ir_value *high) {
  ir_block *block = low->block;
  ir_value *word = pass_new_phi(kernel, block, low);
  for (int p = 0; p < block->predecessor_count; p++) {
    word->args[p] =
        pass_append(kernel, block->predecessors[p], IR_PAIR, IR_F32, low->args[p], high->args[p]);
    word->args[p]->dtype = dtype;
  }
  for (int element = 0; element < 2; element++) {
    ir_value *phi = element ? high : low, *part = ir_new(kernel, IR_PAIR_PART, IR_F32, 1, &word);
    part->dtype = dtype;
    part->element = element;
    part->location = phi->location;
    ir_insert(block, ir_first_statement(block), part);
    ir_replace(phi, part);
  }
}

// Phis that only ever hold halves, and that follow one another on the two sides, become one.
static bool join_words(ir_kernel *kernel) {
  int count = kernel->value_count;
  half *halves = IR_NEW(kernel, half, count);
  IR_EACH_VALUE(kernel, value) halves[value->id] = describe(halves, value);
  // A loop's phi has now seen what its back edge brings.
  IR_EACH_VALUE(kernel, value) halves[value->id] = describe(halves, value);
  bool changed = false;
  for (int b = 0; b < kernel->block_count; b++) {
    ir_value *waiting = NULL;
    for (ir_value *phi = kernel->blocks[b]->first, *next; phi && phi->op == IR_PHI; phi = next) {
      next = phi->next;
      half own = phi->id < count ? halves[phi->id] : (half){0};
      if (!own.is_exact || !own.side) continue;
      if (!waiting || halves[waiting->id].side == own.side ||
          halves[waiting->id].dtype != own.dtype) {
        waiting = phi;
        continue;
      }
      pair_phis(kernel, own.dtype, own.side == LOW ? phi : waiting,
                own.side == LOW ? waiting : phi);
      waiting = NULL;
      changed = true;
    }
  }
  return changed;
}

// --- Arithmetic ---

static bool has_word(const half *halves, const ir_value *value, base_dtype dtype) {
  return halves[value->id].word && halves[value->id].dtype == dtype;
}

static bool can_pack(const ir_kernel *kernel, const half *halves, const ir_value *value) {
  half own = halves[value->id];
  bool rounds = value->op == IR_ADD || value->op == IR_SUB || value->op == IR_MUL;
  if (!own.side || !is_half(own.dtype) || (!rounds && !commutes_with_rounding(value))) return false;
  // fast_math flushes f32's subnormals, and so bf16's, which the packed instructions keep.
  if (kernel->request->fast_math && own.dtype == BASE_BF16 && value->op != IR_SELECT) return false;
  for (int i = first_number(value); i < value->count; i++) {
    side other = halves[value->args[i]->id].side;
    if (other && other != own.side) return false;
  }
  return !rounds || has_exact_operands(halves, value, own.dtype);
}

static ir_value *pack(ir_kernel *kernel, const half *halves, ir_value *value) {
  base_dtype dtype = halves[value->id].dtype;
  ir_value *packed = ir_new(kernel, IR_SELECT, IR_F32, value->count, value->args);
  for (int i = first_number(value); i < value->count; i++) {
    ir_value *x = value->args[i];
    packed->args[i] =
        has_word(halves, x, dtype) ? halves[x->id].word : insert_pair(kernel, value, dtype, x, x);
  }
  if (value->op != IR_SELECT) {
    packed->op = IR_PACKED;
    packed->each = value->op;
    packed->dtype = dtype;
  }
  packed->location = value->location;
  ir_insert(value->block, value, packed);
  return packed;
}

// Has a value that rounds its operands from `first` on to `dtype` take them from their words.
static void round_operands(ir_kernel *kernel, const half *halves, ir_value *value, int first,
                           base_dtype dtype) {
  for (int i = first; i < value->count; i++) {
    const ir_value *x = value->args[i];
    if (x->op != IR_PAIR_PART && has_word(halves, x, dtype))
      value->args[i] = insert_part(kernel, value, dtype, halves[x->id].word, halves[x->id].side);
  }
}

// The words that nothing comes to use are left for ir_clean.
static void compute_on_words(ir_kernel *kernel) {
  half *halves = IR_NEW(kernel, half, kernel->value_count);
  IR_EACH_VALUE(kernel, value) {
    if (value->op == IR_NARROW && has_word(halves, value->args[0], value->dtype)) {
      half rounded = halves[value->args[0]->id];
      pass_rewrite(value, IR_PAIR_PART, rounded.word, NULL);
      value->element = rounded.side == HIGH;
    }
    halves[value->id] = describe(halves, value);
    if (can_pack(kernel, halves, value)) halves[value->id].word = pack(kernel, halves, value);
    if (value->op == IR_PAIR || value->op == IR_HALF_BITS)
      round_operands(kernel, halves, value, 0, value->dtype);
    if (value->op == IR_STORE) round_operands(kernel, halves, value, 2, value->args[0]->dtype);
  }
}

static bool has_words(const ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_PAIR_PART || value->op == IR_PAIR) return true;
  return false;
}

bool pass_halves(ir_kernel *kernel) {
  if (!move_words(kernel) && !has_words(kernel)) return false;
  if (join_words(kernel)) ir_clean(kernel);
  compute_on_words(kernel);
  return true;
}

// --- Pairing two sides again ---

typedef struct {
  ir_kernel *kernel;
  int *uses;    // by id
  ir_value *at; // the PAIR, before which new values go
} merger;

static ir_value *unrounded(ir_value *value, base_dtype dtype) {
  bool rounds = value->op == IR_NARROW && value->dtype == dtype && value->args[0]->type == IR_F32;
  return rounds ? value->args[0] : value;
}

static bool is_part(const ir_value *value, base_dtype dtype, int element) {
  return value->op == IR_PAIR_PART && value->dtype == dtype && value->element == element;
}

static ir_value *half_of(const merger *m, ir_value *word, side which) {
  base_dtype dtype = m->at->dtype;
  if (word->op != IR_PAIR || word->dtype != dtype)
    return insert_part(m->kernel, m->at, dtype, word, which);
  return unrounded(ir_resolve(word->args[which == HIGH]), dtype);
}

static bool are_twins(const merger *m, const ir_value *a, const ir_value *b) {
  return a->op == IR_PACKED && b->op == IR_PACKED && a->each == b->each &&
         a->dtype == m->at->dtype && b->dtype == a->dtype && a->block == m->at->block &&
         b->block == a->block && m->uses[a->id] == 1 && m->uses[b->id] == 1;
}

// A word with the low side of one and the high side of the other. Like operations that have no
// other use become one:
//
//   merge(x * PAIR(s, s), x * PAIR(t, t))        x * PAIR(s, t)
static ir_value *merge(const merger *m, ir_value *low, ir_value *high, int depth) {
  low = ir_resolve(low);
  high = ir_resolve(high);
  if (ir_same(low, high)) return low;
  if (depth == 0 || !are_twins(m, low, high)) {
    ir_value *first = half_of(m, low, LOW);
    return insert_pair(m->kernel, m->at, m->at->dtype, first, half_of(m, high, HIGH));
  }
  ir_check_stack(m->kernel);
  ir_value *both = ir_copy(m->kernel, low);
  for (int i = 0; i < both->count; i++)
    both->args[i] = merge(m, low->args[i], high->args[i], depth - 1);
  ir_insert(m->at->block, m->at, both);
  return both;
}

// It goes backwards, so that no merge meets a value that another has made.
bool pass_pairs(ir_kernel *kernel) {
  merger m = {kernel, IR_NEW(kernel, int, kernel->value_count), NULL};
  int count = 0;
  IR_EACH_VALUE(kernel, value) {
    count += value->op == IR_PAIR;
    for (int i = 0; i < value->count; i++) m.uses[value->args[i]->id]++;
  }
  ir_value **pairs = IR_NEW(kernel, ir_value *, count);
  count = 0;
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_PAIR) pairs[count++] = value;
  bool changed = count > 0;
  while (count--) {
    m.at = pairs[count];
    ir_value *low = m.at->args[0] = unrounded(m.at->args[0], m.at->dtype);
    ir_value *high = m.at->args[1] = unrounded(m.at->args[1], m.at->dtype);
    if (!is_part(low, m.at->dtype, 0) || !is_part(high, m.at->dtype, 1)) continue;
    bool have_other_uses = m.uses[low->id] > 1 || m.uses[high->id] > 1;
    ir_replace(m.at, merge(&m, low->args[0], high->args[0], have_other_uses ? 0 : MAX_MERGE_DEPTH));
  }
  return changed;
}
