// Finds a launch's variant in a pack. The sizes are seldom those that the pack was made with, so it
// tries ever more general code, and takes the first that the pack has:
//
//   1. what would be compiled for this launch
//   2. what was compiled for one of the pack's samples, if its premises hold here too
//   3. the same facts with no premises, which keeps every check
//   4. no facts either, which is right for any size and any address
//   5. nor the block, which a script may well work out from a size; on `cpu` that is slower
#include "bind/pack.h"

typedef struct {
  bind_call *call;
  const rt_launch *launch; // or NULL, to have no premises
  const tc_pack *pack;
  const tc_machine *machine;
  int language;
  tc_item *item;
  void **guard; // of the last program
  int top;
} search;

compiler_gpu bind_gpu_of_machine(const tc_machine *machine) {
  if (machine->target.kind == TC_SHARED_LIBRARY) return bind_gpu_named("sm_90");
  return (compiler_gpu){(int)machine->capability, machine->max_shared,
                        machine->target.kind == TC_PTX};
}

compiler_facts bind_weakest_facts(compiler_facts facts) {
  return (compiler_facts){.exposed = facts.exposed,
                          .block = {facts.block[0], facts.block[1], facts.block[2]},
                          .spread = facts.spread};
}

compiler_facts bind_last_resort_facts(const bind_call *call, compiler_facts facts) {
  facts = bind_weakest_facts(facts);
  if (call->form->flags & ABI_USES_TILES)
    facts.exposed = UINT64_MAX;
  else
    memset(facts.block, 0, sizeof facts.block);
  return facts;
}

// A kernel may be refused for an older GPU than the device is, and is then not in the pack.
static bool try_variant(lua_State *L, const search *s, compiler_facts facts, int64_t *measures) {
  bind_unguard(s->guard);
  lua_settop(L, s->top);
  base_error error;
  abi_program *program = *s->guard =
      bind_call_try_compile(L, s->call, s->language, facts, measures, &error);
  if (!program && error.status != BASE_COMPILE) bind_raise(L, &error);
  if (!program || (s->launch && !bind_premises_hold(program, s->call, s->launch))) return false;
  const tc_item *item = tc_packed_program(s->pack, program, &s->machine->target);
  if (item) *s->item = *item;
  return item != NULL;
}

// A finalizer may add to the pack, and so move its items.
static bool read_sample(const tc_pack *pack, tc_cache_key key, int n, int64_t *measures) {
  const tc_item *item = tc_pack_next(pack, key, NULL);
  while (item && n--) item = tc_pack_next(pack, key, item);
  if (!item) return false;
  memset(measures, 0, ABI_MEASURE_COUNT * sizeof *measures);
  const bind_sample *samples = item->bytes;
  for (size_t i = 0; i < item->size / sizeof *samples; i++)
    if ((uint64_t)samples[i].measure < ABI_MEASURE_DERIVED)
      measures[samples[i].measure] = samples[i].value;
  return true;
}

static bool try_machine(lua_State *L, const search *s, compiler_facts facts) {
  int64_t measures[ABI_MEASURE_COUNT] = {0};
  s->call->gpu = bind_gpu_of_machine(s->machine);
  if (s->launch) {
    bind_call_measure(s->call, s->launch, measures);
    if (try_variant(L, s, facts, measures)) return true;
  }
  bool has_general = try_variant(L, s, facts, NULL);
  if (s->launch && *s->guard) {
    tc_cache_key key = tc_sample_item(*s->guard, &s->machine->target).key;
    int tried = 0;
    for (; read_sample(s->pack, key, tried, measures); tried++)
      if (try_variant(L, s, facts, measures)) return true;
    if (has_general && tried) has_general = try_variant(L, s, facts, NULL);
  }
  return has_general || try_variant(L, s, bind_weakest_facts(facts), NULL) ||
         try_variant(L, s, bind_last_resort_facts(s->call, facts), NULL);
}

abi_program *bind_find_packed(lua_State *L, bind_call *call, const rt_device *device, int language,
                              compiler_facts facts, const rt_launch *launch, tc_item *item,
                              tc_machine *machine) {
  const tc_pack *pack = bind_packs(L, call->state);
  const tc_machine *next = bind_packed_machine(pack, device, NULL);
  if (!next) return NULL;
  *machine = *next;
  void **guard = bind_guard(L, bind_free_program);
  search s = {call, launch, pack, machine, language, item, guard, lua_gettop(L)};
  while (!try_machine(L, &s, facts)) {
    next = bind_packed_machine(pack, device, machine);
    if (next) {
      *machine = *next;
      continue;
    }
    bind_unguard(guard);
    lua_settop(L, s.top - 1);
    return NULL;
  }
  abi_program *program = *guard;
  *guard = NULL;
  return program;
}
