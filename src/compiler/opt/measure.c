// Arithmetic on polynomials in a launch's measures, and the kernel's lists of premises and of
// derived measures.
#include "compiler/opt/measure.h"

// The rest of the room for derived measures is for drafts.
enum { MAX_PREMISES = 64, MAX_KEPT = ABI_MAX_DERIVED / 2 };

static bool are_alike(const abi_term *a, const abi_term *b) {
  for (int i = 0; i < a->degree && i < b->degree; i++)
    if (a->measures[i] != b->measures[i]) return false;
  return a->degree == b->degree;
}

static bool add_term(abi_polynomial *to, int64_t times, abi_term term) {
  if (__builtin_mul_overflow(term.factor, times, &term.factor)) return false;
  if (!term.degree) return !__builtin_add_overflow(to->constant, term.factor, &to->constant);
  if (!term.factor) return true;
  for (abi_term *like = to->terms; like < to->terms + to->count; like++) {
    if (!are_alike(like, &term)) continue;
    if (__builtin_add_overflow(like->factor, term.factor, &like->factor)) return false;
    if (!like->factor) *like = to->terms[--to->count];
    return true;
  }
  if (to->count == ABI_MAX_TERMS) return false;
  to->terms[to->count++] = term;
  return true;
}

// Its constant comes after the others.
static abi_term term_of(const abi_polynomial *polynomial, int at) {
  return at < polynomial->count ? polynomial->terms[at]
                                : (abi_term){.factor = polynomial->constant};
}

bool measure_add(abi_polynomial *to, int64_t times, const abi_polynomial *other) {
  for (int i = 0; i <= other->count; i++)
    if (!add_term(to, times, term_of(other, i))) return false;
  return true;
}

static bool multiply(abi_term *term, int measure) {
  if (term->degree == ABI_MAX_DEGREE) return false;
  int at = term->degree++;
  for (; at > 0 && term->measures[at - 1] > measure; at--)
    term->measures[at] = term->measures[at - 1];
  term->measures[at] = (uint16_t)measure;
  return true;
}

bool measure_multiply(abi_polynomial *out, const abi_polynomial *a, const abi_polynomial *b) {
  *out = (abi_polynomial){0};
  for (int i = 0; i <= a->count; i++) {
    for (int j = 0; j <= b->count; j++) {
      abi_term product = term_of(a, i), by = term_of(b, j);
      for (int m = 0; m < by.degree; m++)
        if (!multiply(&product, by.measures[m])) return false;
      if (!add_term(out, by.factor, product)) return false;
    }
  }
  return true;
}

bool measure_equal(const abi_polynomial *a, const abi_polynomial *b) {
  if (a->count != b->count || a->constant != b->constant) return false;
  abi_polynomial difference = *a;
  return measure_add(&difference, -1, b) && !difference.count;
}

// What a measure is where the walk is. With no walk, it is what the facts alone allow.
static range range_of_measure(const ir_kernel *kernel, range_state *state, int measure) {
  const range any = range_of_type(IR_I64);
  if (measure >= ABI_MEASURE_DERIVED) return any;
  if (measure >= ABI_MEASURE_BLOCK) return (range){measure != ABI_MEASURE_SHARED, UINT32_MAX};
  for (int i = 0; i < kernel->leaf_count; i++) {
    const ir_value *leaf = kernel->leaves[i];
    if (leaf->op == IR_PARAM && leaf->param.arg == measure / BASE_MAX_RANK &&
        range_measure(kernel, leaf) == measure)
      return state ? range_of(state, leaf) : range_by_facts(kernel, leaf);
  }
  return any;
}

static bool has_sign(const ir_kernel *kernel, range_state *state, int sign,
                     const abi_polynomial *polynomial) {
  __int128 least = (__int128)sign * polynomial->constant;
  for (const abi_term *term = polynomial->terms; term < polynomial->terms + polynomial->count;
       term++) {
    range product = {term->factor, term->factor};
    range_arithmetic(IR_MUL, product, (range){sign, sign}, &product);
    for (int m = 0; m < term->degree; m++)
      range_arithmetic(IR_MUL, product, range_of_measure(kernel, state, term->measures[m]),
                       &product);
    if (product.low <= -INT64_MAX) return false; // it may have been clamped
    least += product.low;
  }
  return least >= 0;
}

bool measure_has_sign(range_state *state, int sign, const abi_polynomial *polynomial) {
  return has_sign(state->kernel, state, sign, polynomial);
}

// Which operand is the result in every launch, or -1.
static int find_result(range_state *state, abi_derivation_op op, const abi_polynomial *a,
                       const abi_polynomial *b) {
  if (op == ABI_QUOTIENT) return !b->count && b->constant == 1 ? 0 : -1;
  abi_polynomial difference = *a;
  if ((op != ABI_LESSER && op != ABI_GREATER) || !measure_add(&difference, -1, b)) return -1;
  int sign = op == ABI_GREATER ? 1 : -1;
  if (measure_has_sign(state, sign, &difference)) return 0;
  return measure_has_sign(state, -sign, &difference) ? 1 : -1;
}

bool measure_derive(range_state *state, abi_derivation_op op, const abi_polynomial *a,
                    const abi_polynomial *b, abi_polynomial *out) {
  ir_kernel *kernel = state->kernel;
  int result = find_result(state, op, a, b);
  if (result >= 0) {
    *out = result ? *b : *a;
    return true;
  }
  abi_derivation made = {op, {*a, *b}};
  int64_t value = 0;
  if (!abi_derive(&made, kernel->request->measures, &value)) return false;
  if (!a->count && !b->count) {
    *out = (abi_polynomial){.constant = value};
    return true;
  }
  int at = 0, count = kernel->derivation_count + kernel->draft_count;
  for (; at < count; at++) {
    const abi_derivation *old = &kernel->derivations[at];
    if (old->op == op && measure_equal(&old->operands[0], a) && measure_equal(&old->operands[1], b))
      break;
  }
  if (at == ABI_MAX_DERIVED) return false;
  if (at == count) {
    IR_PUSH(kernel, kernel->derivations, count, kernel->derivation_capacity, made);
    kernel->draft_count++;
    kernel->request->measures[ABI_MEASURE_DERIVED + at] = value;
  }
  *out = measure_alone(ABI_MEASURE_DERIVED + at);
  return true;
}

// Sets `out` to a premise that implies `rest + factor * d >= 0`, and has d's operands in its place.
static bool unfold(range_state *state, const abi_premise *rest, int64_t factor,
                   const abi_derivation *d, abi_premise *out) {
  // With d = a // m, `rest + d` becomes `m * rest + a`, and `rest - d` becomes `m * rest + m - 1 -
  // a`.
  if (d->op == ABI_QUOTIENT && !d->operands[1].count && (factor == 1 || factor == -1)) {
    int64_t m = d->operands[1].constant;
    *out = (abi_premise){.constant = factor < 0 ? m - 1 : 0};
    return measure_add(out, m, rest) && measure_add(out, factor, &d->operands[0]);
  }
  // `rest - max(a, b)` needs both `rest - a` and `rest - b`, of which one may be evident.
  for (int i = 0; i < 2 && d->op == (factor < 0 ? ABI_GREATER : ABI_LESSER); i++) {
    abi_premise other = *out = *rest;
    if (measure_add(&other, factor, &d->operands[!i]) && measure_has_sign(state, 1, &other))
      return measure_add(out, factor, &d->operands[i]);
  }
  return false;
}

static bool unfold_term(range_state *state, abi_premise *premise, int at) {
  const ir_kernel *kernel = state->kernel;
  abi_term term = premise->terms[at];
  int derived = term.measures[0] - ABI_MEASURE_DERIVED;
  if (term.degree != 1 || derived < 0) return false;
  abi_premise rest = *premise, simpler;
  rest.terms[at] = rest.terms[--rest.count];
  if (!unfold(state, &rest, term.factor, &kernel->derivations[derived], &simpler) ||
      !abi_premise_holds(&simpler, kernel->request->measures))
    return false;
  *premise = simpler;
  return true;
}

void measure_simplify(range_state *state, abi_premise *premise) {
  for (int at = 0, steps = 0; at < premise->count && steps < ABI_MAX_DERIVED; steps++)
    at = unfold_term(state, premise, at) ? 0 : at + 1;
}

void measure_begin_proposal(ir_kernel *kernel, measure_proposal *proposed) {
  kernel->draft_count = proposed->count = 0;
}

#define EACH_MEASURE(measure, polynomial)                                                          \
  for (abi_term *term_ = (polynomial)->terms; term_ < (polynomial)->terms + (polynomial)->count;   \
       term_++)                                                                                    \
    for (uint16_t * (measure) = term_->measures; (measure) < term_->measures + term_->degree;      \
         (measure)++)

static void note_derived(abi_polynomial *polynomial, bool *is_used) {
  EACH_MEASURE(measure, polynomial)
  if (*measure >= ABI_MEASURE_DERIVED) is_used[*measure - ABI_MEASURE_DERIVED] = true;
}

static void move_derived(abi_polynomial *polynomial, const int *places) {
  EACH_MEASURE(measure, polynomial)
  if (*measure >= ABI_MEASURE_DERIVED)
    *measure = (uint16_t)(ABI_MEASURE_DERIVED + places[*measure - ABI_MEASURE_DERIVED]);
}

// Keeps the drafts that a proposal needs. They close up, in order, so that terms stay sorted.
static bool keep_drafts(ir_kernel *kernel, measure_proposal *proposed) {
  int first = kernel->derivation_count, end = first + kernel->draft_count, kept = 0;
  bool is_used[ABI_MAX_DERIVED] = {0};
  int places[ABI_MAX_DERIVED] = {0};
  for (int i = 0; i < proposed->count; i++) note_derived(&proposed->premises[i], is_used);
  for (int at = end - 1; at >= first; at--)
    for (int i = 0; i < 2 && is_used[at]; i++)
      note_derived(&kernel->derivations[at].operands[i], is_used);
  for (int at = 0; at < end; at++)
    if (at < first || is_used[at]) places[at] = kept++;
  if (kept > MAX_KEPT) return false;

  int64_t *values = kernel->request->measures + ABI_MEASURE_DERIVED;
  for (int at = first; at < end; at++) {
    if (!is_used[at]) continue;
    for (int i = 0; i < 2; i++) move_derived(&kernel->derivations[at].operands[i], places);
    kernel->derivations[places[at]] = kernel->derivations[at];
    values[places[at]] = values[at];
  }
  for (int i = 0; i < proposed->count; i++) move_derived(&proposed->premises[i], places);
  kernel->derivation_count = kept;
  kernel->draft_count = 0;
  return true;
}

// range_of_leaf reads bounds on one measure, so a close one gives way only to another.
static bool replaces(const ir_kernel *kernel, const abi_premise *strong, const abi_premise *weak) {
  abi_polynomial slack = *weak;
  bool is_read = range_limits_one(weak) && weak->constant < COMPILER_SMALL / 2;
  return (!is_read || range_limits_one(strong)) && measure_add(&slack, -1, strong) &&
         has_sign(kernel, NULL, 1, &slack);
}

static bool is_known(const ir_kernel *kernel, const abi_premise *premise) {
  for (int i = 0; i < kernel->premise_count; i++)
    if (replaces(kernel, &kernel->premises[i], premise)) return true;
  return false;
}

bool measure_adopt(ir_kernel *kernel, measure_proposal *proposed) {
  int added = 0;
  for (int i = 0; i < proposed->count; i++)
    if (!is_known(kernel, &proposed->premises[i]))
      proposed->premises[added++] = proposed->premises[i];
  proposed->count = added;
  if (!added) return true;
  if (kernel->premise_count + added > MAX_PREMISES || !keep_drafts(kernel, proposed)) return false;
  for (const abi_premise *new = proposed->premises; new < proposed->premises + added; new ++) {
    int kept = 0;
    for (int i = 0; i < kernel->premise_count; i++)
      if (!replaces(kernel, new, &kernel->premises[i]))
        kernel->premises[kept++] = kernel->premises[i];
    IR_PUSH(kernel, kernel->premises, kept, kernel->premise_capacity, *new);
    kernel->premise_count = kept;
  }
  return true;
}
