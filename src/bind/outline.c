// Outlines: copies of recipes that outlast the pending results which they came from.
#include "bind/pack.h"

const bind_type bind_outline_type = {.name = "outline"};

typedef struct {
  const fusion_recipe *recipe;
  const rt_view *out;
} original;

static int copy_original(lua_State *L) {
  const original *from = lua_touserdata(L, 1);
  const fusion_recipe *recipe = from->recipe;
  luaL_checkstack(L, FUSION_MAX_INPUTS + 8, NULL);
  bind_outline *made = bind_new(L, &bind_outline_type, sizeof *made, 1);
  fusion_start(&made->draft);
  made->draft.recipe.step_count = recipe->step_count;
  made->draft.recipe.input_count = recipe->input_count;
  memcpy(made->draft.steps, recipe->steps, (size_t)recipe->step_count * sizeof *recipe->steps);
  if (from->out) bind_push_view(L, from->out);
  for (int i = 0; i < recipe->input_count; i++) {
    rt_arg *arg = &made->draft.inputs[i].arg;
    made->draft.inputs[i] = recipe->inputs[i];
    if (arg->kind != RT_ARG_BUFFER) continue;
    bind_push_view(L, arg->view);
    arg->view = lua_touserdata(L, -1);
  }
  return lua_gettop(L) - 1;
}

// The collector is stopped meanwhile, since a finalizer might release the recipe.
bind_outline *bind_push_outline(lua_State *L, const fusion_recipe *recipe, const rt_view *out) {
  int top = lua_gettop(L);
  bool was_running = lua_gc(L, LUA_GCISRUNNING) == 1;
  luaL_checkstack(L, 2, NULL);
  if (was_running) lua_gc(L, LUA_GCSTOP);
  lua_pushcfunction(L, copy_original);
  lua_pushlightuserdata(L, &(original){recipe, out});
  int status = lua_pcall(L, 1, LUA_MULTRET, 0);
  if (was_running) lua_gc(L, LUA_GCRESTART);
  if (status != LUA_OK) lua_error(L);
  return lua_touserdata(L, top + 1);
}
