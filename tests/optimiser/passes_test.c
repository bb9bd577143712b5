// Checks that the optimiser loses no fault, changes no store, and lets no access out of range. The
// IR of each random program is run before and after it, as threads of random launches over buffers
// of up to 2^40 elements.
//   passes_test [FIRST_SEED [COUNT]]
#include "moonwarp.h"
#include "optimiser/interpret.h"

#include <inttypes.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 24, FUEL = 400 };

static uint64_t state;
static long ends[UNDEFINED + 1], cold_loops, early_tests, batches, premises;

static int64_t below(int64_t count) {
  state = mix(state, 0);
  return (int64_t)(state % (uint64_t)count);
}

static int64_t near(int64_t landmark) {
  return (int64_t)((uint64_t)landmark + (uint64_t)below(9) - 4);
}

// From `low` to `high`, and mostly near one of them or the landmark.
static int64_t pick(const inputs *given, int64_t low, int64_t high) {
  int64_t kind = below(10), x = kind < 7   ? low + below(14)
                                : kind < 9 ? near(given->landmark)
                                           : high - below(3);
  return x < low ? low : x > high ? high : x;
}

static void pick_launch(const compiler_facts *facts, inputs *given) {
  int64_t threads = 1, room = facts->small_grid ? COMPILER_SMALL - 1 : INT64_MAX;
  for (int axis = 0; axis < 3; axis++) {
    int64_t most = axis == 2 && threads < 16 ? 64 : 1024 / threads;
    threads *= given->queries[2][axis] =
        facts->block[0] ? facts->block[axis] : pick(given, 1, most);
  }
  room /= threads;
  for (int axis = 0; axis < 3; axis++) {
    int64_t most = axis ? 65535 : INT32_MAX;
    room /= given->queries[3][axis] = pick(given, 1, most < room ? most : room);
  }
}

static void pick_thread(inputs *given) {
  for (int axis = 0; axis < 3; axis++)
    for (int q = 0; q < 2; q++)
      given->queries[q][axis] = q && below(3) ? 0 : pick(given, 0, given->queries[q + 2][axis] - 1);
}

static inputs pick_inputs(const ir_kernel *kernel) {
  static const int powers[] = {3, 3, 15, 29, 30, 30, 31, 31, 32, 32, 53, 62, 63};
  uint64_t landmark = UINT64_C(1) << powers[below(sizeof powers / sizeof *powers)];
  inputs given = {.landmark = (int64_t)(below(6) ? landmark : -landmark)};
  pick_launch(&kernel->request->facts, &given);
  for (int i = 0; i < kernel->arg_count; i++) {
    bool small = kernel->request->facts.small >> i & 1;
    int64_t room = small ? COMPILER_SMALL - 1 : INT64_C(1) << 40, *arg = given.args[i];
    arg[0] = small ? pick(&given, 0, room) : near(below(2) ? given.landmark : 3);
    if (kernel->request->facts.negative >> i & 1) arg[0] = -pick(&given, 1, COMPILER_SMALL - 1);
    for (int axis = 0; axis < kernel->args[i].rank; axis++) {
      arg[axis] = pick(&given, below(8) && room > 6 ? 6 : 0, room);
      room /= arg[axis] ? arg[axis] : 1;
    }
  }
  return given;
}

static void measure(const ir_kernel *kernel, const inputs *given, int64_t *measures) {
  memcpy(measures, given->args, (size_t)kernel->arg_count * sizeof *given->args);
  memcpy(measures + ABI_MEASURE_BLOCK, given->queries[2], sizeof given->queries[2]);
  memcpy(measures + ABI_MEASURE_GRID, given->queries[3], sizeof given->queries[3]);
}

static bool meets_premises(const ir_kernel *kernel, const inputs *given) {
  int64_t measures[ABI_MEASURE_COUNT] = {0};
  measure(kernel, given, measures);
  for (int i = 0; i < kernel->derivation_count; i++)
    if (!abi_derive(&kernel->derivations[i], measures, &measures[ABI_MEASURE_DERIVED + i]))
      return false;
  for (int i = 0; i < kernel->premise_count; i++)
    if (!abi_premise_holds(&kernel->premises[i], measures)) return false;
  return true;
}

static void grow_grid(const ir_kernel *kernel, inputs *given, int axis) {
  int64_t *size = &given->queries[3][axis], most = axis ? 65535 : INT32_MAX;
  int64_t room = kernel->request->facts.small_grid ? COMPILER_SMALL - 1 : INT64_MAX;
  for (int i = 0; i < 3; i++)
    room = room / given->queries[2][i] / (i == axis ? 1 : given->queries[3][i]);
  for (int64_t step = INT64_C(1) << 30; step > 0; step /= 2) {
    *size += step;
    if (*size > most || *size > room || !meets_premises(kernel, given)) *size -= step;
  }
}

// The most that one of an argument's numbers can be, given the facts and its other numbers.
static int64_t most_for(const ir_kernel *kernel, const inputs *given, int arg, int axis) {
  const compiler_facts *facts = &kernel->request->facts;
  if (facts->negative >> arg & 1) return -1;
  int64_t room = facts->small >> arg & 1 ? COMPILER_SMALL - 1 : INT64_C(1) << 40;
  for (int i = 0; i < kernel->args[arg].rank; i++)
    if (i != axis && given->args[arg][i]) room /= given->args[arg][i];
  return room;
}

// Takes a size as far as the premises allow, so that one which is too weak shows as a fault.
static void tighten(const ir_kernel *kernel, inputs *given) {
  const abi_polynomial *sum = &kernel->premises[below(kernel->premise_count)];
  int which = ABI_MEASURE_DERIVED;
  bool grows = false;
  while (which >= ABI_MEASURE_DERIVED) {
    if (!sum->count) return;
    const abi_term *term = &sum->terms[below(sum->count)];
    which = term->measures[below(term->degree)];
    grows ^= term->factor < 0;
    if (which < ABI_MEASURE_DERIVED) break;
    const abi_derivation *derivation = &kernel->derivations[which - ABI_MEASURE_DERIVED];
    int side = derivation->operands[1].count && below(2);
    grows ^= side && derivation->op == ABI_QUOTIENT;
    sum = &derivation->operands[side];
  }
  if (grows && which >= ABI_MEASURE_GRID) grow_grid(kernel, given, which - ABI_MEASURE_GRID);
  if (which >= ABI_MEASURE_BLOCK) return;
  int arg = which / BASE_MAX_RANK, axis = which % BASE_MAX_RANK;
  int64_t *size = &given->args[arg][axis], most = most_for(kernel, given, arg, axis);
  int64_t least = most < 0 ? 1 - COMPILER_SMALL : 0;
  for (int64_t step = INT64_C(1) << 40; step > 0; step /= 2) {
    int64_t old = *size;
    *size += grows ? step : -step;
    if (*size < least || *size > most || !meets_premises(kernel, given)) *size = old;
  }
}

// A thread of any launch that meets the premises, which those of `first` are known to do.
static inputs pick_allowed(const ir_kernel *kernel, const inputs *first) {
  inputs given = pick_inputs(kernel);
  for (int tries = 0; !meets_premises(kernel, &given); tries++)
    given = tries < 3 ? pick_inputs(kernel) : *first;
  for (int64_t n = below(6); n > 0 && kernel->premise_count; n--) tighten(kernel, &given);
  pick_thread(&given);
  given.calm = below(2);
  return given;
}

// pass_unroll tests a maximum of indices in a loop, and pass_merge leaves a check that must fail.
static void count_patterns(const ir_kernel *kernel) {
  for (int i = 0; i < kernel->block_count; i++) {
    const ir_block *block = kernel->blocks[i];
    const ir_value *test = block->exit == IR_BRANCH ? block->condition : NULL, *last = block->last;
    cold_loops += block->cold && ir_is_header(block);
    early_tests += block->loop && test && test->op == IR_BELOW && test->args[0]->op == IR_MAX;
    batches += last && last->op == IR_CHECK && ir_is_constant(last->args[0]);
  }
}

static const char *compare(const trace *before, const trace *after) {
  if (before->end == UNDEFINED) return NULL;
  bool whole = before->end != CUT_SHORT;
  if (whole && after->end == UNDEFINED) return "it became undefined";
  if (whole ? after->end != before->end || after->count != before->count
            : after->count < before->count)
    return "it ends differently";
  size_t size = (size_t)before->count * sizeof *before->events;
  return memcmp(before->events, after->events, size) ? "it stores or faults differently" : NULL;
}

static void print_inputs(const ir_kernel *kernel, const inputs *given) {
  for (int q = 0; q < 4; q++)
    for (int axis = 0; axis < 3; axis++)
      printf("%s.%d=%" PRId64 " ", ir_ops[IR_THREAD_IDX + q].name, axis, given->queries[q][axis]);
  for (int i = 0; i < kernel->arg_count; i++)
    for (int axis = 0; axis == 0 || axis < kernel->args[i].rank; axis++)
      printf("%s.%d=%" PRId64 " ", kernel->arg_names[i], axis, given->args[i][axis]);
  printf("small=%" PRIx64 "\n", kernel->request->facts.small);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void __real_pass_optimise(ir_kernel *kernel);

void __wrap_pass_optimise(ir_kernel *kernel) {
  // NOLINTEND(bugprone-reserved-identifier)
  compiler_request *request = IR_NEW(kernel, compiler_request, 1);
  *request = *kernel->request;
  request->facts = (compiler_facts){.small = below(3) ? UINT64_MAX : state, .small_grid = below(4)};
  for (int i = 0; i < kernel->arg_count; i++) {
    if (kernel->args[i].kind != COMPILER_INTEGER || below(8)) continue;
    request->facts.small &= ~(UINT64_C(1) << i);
    request->facts.negative |= UINT64_C(1) << i;
  }
  static const uint16_t blocks[][3] = {{0},       {0},       {0},         {1, 1, 1},
                                       {8, 1, 1}, {4, 4, 2}, {1024, 1, 1}};
  memcpy(request->facts.block, blocks[below(sizeof blocks / sizeof *blocks)], sizeof *blocks);
  request->facts.distinct = below(4);
  kernel->request = request;

  inputs first = pick_inputs(kernel);
  if (below(3)) {
    int64_t *measures = IR_NEW(kernel, int64_t, ABI_MEASURE_COUNT);
    measure(kernel, &first, measures);
    request->measures = measures;
  }
  const ir_kernel *original = snapshot(kernel);
  if (!below(4)) request->target = COMPILER_C; // which some passes treat otherwise
  __real_pass_optimise(kernel);
  request->target = COMPILER_CUDA;
  if (!meets_premises(kernel, &first)) ir_fail(kernel, BASE_INVALID, "it breaks its own premises");
  premises += kernel->premise_count;
  count_patterns(kernel);
  for (int i = 0; i < THREADS; i++) {
    inputs given = pick_allowed(kernel, &first);
    trace before = interpret(original, &given, FUEL), after = interpret(kernel, &given, 3 * FUEL);
    ends[before.end]++;
    // However a run ends, with a fault or for want of fuel, it may not stray on the way there.
    bool strays = request->checks && (before.end == UNDEFINED || after.end == UNDEFINED);
    const char *problem =
        strays ? "it is undefined though it has checks" : compare(&before, &after);
    if (!problem) continue;
    print_inputs(kernel, &given);
    ir_fail(kernel, BASE_INVALID,
            ir_format(kernel, "%s: at line %d before, %d after", problem, before.line, after.line));
  }
}

static int run(lua_State *L) {
  lua_Integer first = lua_tointeger(L, 1), count = lua_tointeger(L, 2);
  luaL_openlibs(L);
  luaL_requiref(L, "moonwarp", luaopen_moonwarp, 0);
  if (luaL_dofile(L, "tests/optimiser/programs.lua")) return lua_error(L);
  for (lua_Integer seed = first; seed < first + count; seed++) {
    state = (uint64_t)seed;
    lua_pushvalue(L, -1);
    lua_pushinteger(L, seed);
    lua_call(L, 1, 0);
  }
  return 0;
}

int main(int argc, char **argv) {
  setenv("MOONWARP_IR", "verify", 0);
  lua_Integer count = argc > 2 ? strtoll(argv[2], NULL, 10) : 1500;
  lua_State *L = luaL_newstate();
  lua_pushcfunction(L, run);
  lua_pushinteger(L, argc > 1 ? strtoll(argv[1], NULL, 10) : 1);
  lua_pushinteger(L, count);
  bool failed = lua_pcall(L, 2, 0, 0) != LUA_OK;
  if (failed) puts(lua_tostring(L, -1));
  lua_close(L);
  printf("threads: %ld returned, %ld faulted, %ld cut short, %ld undefined; "
         "%ld loops copied, %ld early tests, %ld batches, %ld premises\n",
         ends[RETURNED], ends[FAULTED], ends[CUT_SHORT], ends[UNDEFINED], cold_loops, early_tests,
         batches, premises);
  // Programs that all faulted at once would show nothing.
  bool varied = ends[RETURNED] > 4 * count && ends[FAULTED] > 2 * count &&
                cold_loops > count / 20 && early_tests > count / 50 && batches > count / 10 &&
                premises > count / 4;
  return failed || (count >= 100 && !varied);
}
