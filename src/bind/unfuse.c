// Computes an expression one operation at a time, where a pack lacks its kernel and nothing can
// compile. Which operations are fused depends on sizes, on the collector, and on how often a loop
// has turned, so no run can be sure to meet every recipe. But it does meet every operation:
//
//   for _ = 1, turns do x = x * 0.5 + 1 end      packed with 2 turns, and run with 5
//
// Each operation rounds its result, fused or not, so the values are the same. A pack has a *mark*
// for each recipe that it has kernels for.
#include "bind/pack.h"

#include "toolchain/cc.h"

typedef enum { STORED, GIVEN_TO_LIBRARY } recipe_use;

static tc_item mark_of(const fusion_recipe *recipe, recipe_use use) {
  tc_item mark = {.kind = TC_ITEM_MARK, .arch = "", .name = "", .symbol = "", .bytes = ""};
  tc_cache_key_add(&mark.key, &use, sizeof use);
  tc_cache_key_add(&mark.key, recipe->steps, (size_t)recipe->step_count * sizeof *recipe->steps);
  return mark;
}

static bool can_compile(const rt_device *device) {
  const rt_device_info *info = rt_device_details(device);
  char compiler[TC_CACHE_PATH_SIZE];
  base_error absent;
  if (!info->target || info->target->kind != TC_SHARED_LIBRARY) return !info->compiler_problem;
  return tc_cc_find(info->target, compiler, &absent);
}

// While a pack is made, this marks the recipe.
static bool is_lacking(lua_State *L, bind_state *state, const rt_device *device,
                       const fusion_recipe *recipe, recipe_use use) {
  const tc_pack *pack = bind_packs(L, state);
  if (!state->packing && !pack->items.count) return false;
  tc_item mark = mark_of(recipe, use);
  if (state->packing) tc_packer_add(state->packing->packer, &mark);
  return !state->packing && !tc_pack_find(pack, mark.key, 0) &&
         bind_packed_machine(pack, device, NULL) && !can_compile(device);
}

void bind_unfuse_arguments(lua_State *L, int first) {
  bind_state *state = bind_find_state(L);
  for (int i = first; state->pending_count && i <= lua_gettop(L); i++) {
    const bind_buffer *buffer = bind_test(L, i, &bind_buffer_type);
    if (buffer && buffer->pending &&
        is_lacking(L, state, bind_pending_device(buffer), bind_recipe_of(buffer), GIVEN_TO_LIBRARY))
      bind_compute(L, buffer);
  }
}

static int operands_of(const fusion_step *step) { return fusion_operators[step->op].operands; }

// A step that reads no buffer, such as a complex number, is repeated in each one that uses it.
static int find_varying(const fusion_recipe *recipe, bool varies[FUSION_MAX_STEPS]) {
  int operations = 0;
  for (int s = 0; s < recipe->step_count; s++) {
    const fusion_step *step = &recipe->steps[s];
    varies[s] = step->op == FUSION_element;
    for (int i = 0; i < operands_of(step); i++) varies[s] |= varies[step->args[i]];
    operations += varies[s] && step->op != FUSION_element;
  }
  return operations;
}

bool bind_has_steps(const bind_store *store) {
  bool varies[FUSION_MAX_STEPS];
  return store->purpose == BIND_EXPRESSION && find_varying(store->recipe, varies) > 1;
}

bool bind_must_unfuse(lua_State *L, bind_state *state, const bind_store *store) {
  return bind_has_steps(store) &&
         is_lacking(L, state, rt_device_of(store->out.memory), store->recipe, STORED);
}

// Makes the recipe of step `last` alone. `values` has a view for each earlier step that varies.
// Returns the number of those that it reads, which are then in `read`.
static int isolate(const fusion_recipe *whole, int last, const rt_view *const *values,
                   fusion_draft *part, fusion_operand *read) {
  bool is_needed[FUSION_MAX_STEPS] = {0};
  is_needed[last] = true;
  for (int s = last; s >= 0; s--)
    for (int i = 0; is_needed[s] && !values[s] && i < operands_of(&whole->steps[s]); i++)
      is_needed[whole->steps[s].args[i]] = true;
  uint8_t places[FUSION_MAX_STEPS];
  int count = 0;
  fusion_start(part);
  for (int s = 0; s <= last; s++) {
    fusion_step step = whole->steps[s];
    if (!is_needed[s]) continue;
    if (values[s]) {
      step = (fusion_step){FUSION_element, step.type, step.type, {0}};
      read[count++] = (fusion_operand){.view = values[s], .type = step.type};
    }
    for (int i = 0; i < operands_of(&step); i++) step.args[i] = places[step.args[i]];
    if (!operands_of(&step)) {
      part->inputs[part->recipe.input_count] =
          values[s] ? (fusion_input){.arg = {RT_ARG_BUFFER, .view = values[s]}}
                    : whole->inputs[step.args[0]];
      step.args[0] = (uint8_t)part->recipe.input_count++;
    }
    places[s] = (uint8_t)part->recipe.step_count;
    part->steps[part->recipe.step_count++] = step;
  }
  return count;
}

static bool is_used_after(const fusion_recipe *recipe, int used, int s) {
  while (++s < recipe->step_count)
    for (int i = 0; i < operands_of(&recipe->steps[s]); i++)
      if (recipe->steps[s].args[i] == used) return true;
  return false;
}

void bind_store_by_steps(lua_State *L, bind_state *state, const bind_store *store) {
  int top = lua_gettop(L);
  const fusion_recipe *recipe = &bind_push_outline(L, store->recipe, &store->out)->draft.recipe;
  const rt_view *out = lua_touserdata(L, top + 2), *values[FUSION_MAX_STEPS] = {0};
  luaL_checkstack(L, FUSION_MAX_STEPS + 8, NULL);
  bool varies[FUSION_MAX_STEPS];
  find_varying(recipe, varies);
  for (int s = 0; s < recipe->step_count; s++) {
    const fusion_step *step = &recipe->steps[s];
    if (step->op == FUSION_element) values[s] = recipe->inputs[step->args[0]].arg.view;
    if (step->op == FUSION_element || !varies[s]) continue;
    fusion_draft part;
    fusion_operand read[FUSION_MAX_OPERANDS];
    int count = isolate(recipe, s, values, &part, read);
    bind_store one = {BIND_EXPRESSION, *out, &part.recipe, store->stream,
                      .progress.origin = store->progress.origin};
    if (s < recipe->step_count - 1) {
      base_error error;
      if (!fusion_broadcast(read, count, step->type, &one.out, &error)) bind_raise(L, &error);
      values[s] = bind_new_buffer(L, state, rt_device_of(out->memory), base_type_of(step->type),
                                  one.out.rank, one.out.shape, 0);
      one.out = *values[s];
    }
    while (!bind_try_store(L, state, &one)) continue;
    for (int i = 0; i < operands_of(step); i++) {
      int used = step->args[i];
      if (values[used] && recipe->steps[used].op != FUSION_element &&
          !is_used_after(recipe, used, s) && !rt_plan_is_recording(state->context))
        rt_memory_free(values[used]->memory);
    }
  }
  lua_settop(L, top);
}
