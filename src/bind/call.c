// Reads a launch's arguments, and finds the form that takes them. As in launch.c, the usual path
// allocates nothing, and any other starts again.
//
// Above the script's arguments, the stack is left with:
//
//   the kernel's store | the form's captures | what was found in tables | captured buffers, params
#include "bind/kernel.h"

#include "bind/buffer.h"

enum {
  MOST_ATTEMPTS = 12,
  POPPED_TOGETHER = 6,
  WORKING_SLOTS = 14, // of the stack, beside the hidden arguments
};

static int refuse_argument(lua_State *L, const bind_call *call, int index, const char *problem) {
  const char *name = call->kernel->name;
  if (index > call->top)
    return bind_error(L, "a buffer that kernel '%s' captures %s", name, problem);
  int position = index - call->first + 1;
  if (problem) return bind_error(L, "argument %d of kernel '%s' %s", position, name, problem);
  if (!call->kernel->from_module)
    return bind_error(L,
                      "argument %d of kernel '%s' is %s, but must be a buffer, a number, a "
                      "boolean, a table, a string, a function or nil",
                      position, name, bind_push_found(L, index));
  return bind_error(
      L, "argument %d of kernel '%s' is %s, but must be a buffer, a number or a boolean%s",
      position, name, bind_push_found(L, index),
      lua_istable(L, index) ? "; make a buffer with mw.buffer" : "");
}

static bool is_of_use(lua_State *L, int index, int type) {
  if (type == LUA_TUSERDATA) return bind_inspect(L, index).kind != COMPILER_OPAQUE;
  return type != LUA_TTHREAD && type != LUA_TLIGHTUSERDATA;
}

// A param, or what the compiler reads for itself. In a table, a value of no use is only a type that
// no form has.
static void read_object(lua_State *L, bind_call *call, int index, int n, int type) {
  const rt_arg *param = type == LUA_TUSERDATA ? bind_test(L, index, &bind_param_type) : NULL;
  if (param) {
    call->has_live = true;
    call->live[n] = param;
    call->args[n] = *param;
    call->types[n] = bind_scalar_type(param);
    return;
  }
  if (index <= call->top && (call->kernel->from_module || !is_of_use(L, index, type)))
    refuse_argument(L, call, index, NULL);
  call->args[n] = (rt_arg){.kind = RT_ARG_INTEGER};
  call->types[n] = (compiler_arg){.kind = COMPILER_VALUE};
}

static inline void read_other(lua_State *L, bind_call *call, int index, int n) {
  rt_arg *arg = &call->args[n];
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER && lua_isinteger(L, index)) {
    arg->kind = RT_ARG_INTEGER;
    arg->integer = lua_tointeger(L, index);
    call->types[n] = (compiler_arg){.kind = COMPILER_INTEGER};
  } else if (type == LUA_TNUMBER) {
    arg->kind = RT_ARG_FLOAT;
    arg->number = lua_tonumber(L, index);
    call->types[n] = (compiler_arg){.kind = COMPILER_FLOAT};
  } else if (type == LUA_TBOOLEAN) {
    arg->kind = RT_ARG_BOOLEAN;
    arg->integer = lua_toboolean(L, index);
    call->types[n] = (compiler_arg){.kind = COMPILER_BOOLEAN};
  } else if (type == LUA_TSTRING && call->kernel->from_module) {
    arg->kind = RT_ARG_BYTES;
    arg->bytes.data = lua_tolstring(L, index, &arg->bytes.size);
  } else {
    read_object(L, call, index, n, type);
  }
}

static void compute_arguments(lua_State *L, const bind_call *call, int first, int last) {
  for (int index = first; index <= last; index++) {
    const bind_buffer *buffer = bind_match(L, index, call->state->buffer_metatable);
    if (buffer) bind_compute(L, buffer);
  }
}

// `last` is the top of the stack. The metatables that tell buffers are popped several at a time.
// False if it has computed pending results instead.
static bool read_arguments(lua_State *L, bind_call *call, int first, int last) {
  const void *buffer_metatable = call->state->buffer_metatable;
  int n = call->count;
  for (int index = first; index <= last; index++, n++) {
    const rt_view *view = lua_touserdata(L, index);
    call->live[n] = NULL;
    if (view && lua_getmetatable(L, index) && lua_topointer(L, -1) == buffer_metatable) {
      const char *problem = bind_buffer_problem(view);
      if (problem && !((const bind_buffer *)view)->pending)
        refuse_argument(L, call, index, problem);
      if (problem) {
        compute_arguments(L, call, index, last);
        return false;
      }
      call->args[n].kind = RT_ARG_BUFFER;
      call->args[n].view = view;
      call->types[n] = bind_buffer_arg(view);
    } else {
      read_other(L, call, index, n);
    }
    if (index == last || n % POPPED_TOGETHER == POPPED_TOGETHER - 1) lua_settop(L, last);
  }
  call->count = n;
  return true;
}

static void make_room(lua_State *L, const bind_form *form) {
  int slots = form->sources.found + form->sources.captured + WORKING_SLOTS;
  if (slots > LUA_MINSTACK) luaL_checkstack(L, slots, NULL);
}

// Reads the hidden argument `n` of a picky form, and returns whether it has the form's type.
// Whether a buffer can be used is left for later.
static inline bool read_hidden(lua_State *L, bind_call *call, const bind_form *form, int n) {
  int index = bind_call_captures(call) + form->sources.places[n];
  const compiler_arg *wanted = &form->sources.types[n];
  call->live[n] = NULL;
  if (wanted->kind != COMPILER_BUFFER) {
    read_other(L, call, index, n);
    return call->types[n].kind == wanted->kind;
  }
  const rt_view *view = bind_match(L, index, call->state->buffer_metatable);
  if (!view) return false;
  call->args[n].kind = RT_ARG_BUFFER;
  call->args[n].view = view;
  call->types[n] = bind_buffer_arg(view);
  return memcmp(&call->types[n], wanted, sizeof *wanted) == 0;
}

// The number of a picky form's arguments that are on the stack.
static int stacked_count(const bind_form *form) {
  return form->arg_count + form->hidden_count - form->sources.over_rank;
}

// Reads what a form takes from tables. Returns 0, or the place of a value that it does not take.
static int read_found(lua_State *L, bind_call *call, const bind_form *form) {
  const compiler_sources *sources = &form->sources;
  uint64_t analyses = call->kernel->analyses;
  int place = compiler_arguments_fetch(L, bind_call_captures(call), call->first, bind_inspect);
  if (analyses != call->kernel->analyses) return 0;
  for (int n = form->arg_count, end = stacked_count(form); !place && n < end; n++)
    if (sources->places[n] <= sources->found && !read_hidden(L, call, form, n))
      place = sources->places[n];
  return place;
}

// Raises if a buffer cannot be used. False if it has computed pending results instead.
static bool check_buffers(lua_State *L, const bind_call *call) {
  for (int n = call->given; n < call->count; n++) {
    const bind_buffer *buffer = (const bind_buffer *)call->args[n].view;
    if (call->args[n].kind != RT_ARG_BUFFER || !bind_buffer_problem(&buffer->view)) continue;
    if (buffer->pending) {
      compute_arguments(L, call, call->first, lua_gettop(L));
      return false;
    }
    const char *problem = bind_buffer_problem(&buffer->view);
    int captures = bind_call_captures(call), index = bind_call_place(call, n);
    if (index < captures || index > captures + call->form->sources.found)
      refuse_argument(L, call, index, problem);
    bind_error(L, "the buffer '%s', in an argument of kernel '%s', %s",
               compiler_arguments_name(L, captures, index - captures), call->kernel->name, problem);
  }
  return true;
}

// With what it has found in tables on the stack, reads the rest of a form's hidden arguments.
static bool take_form(lua_State *L, bind_call *call, bind_form *form) {
  const compiler_sources *sources = &form->sources;
  const char *changed = compiler_captures_fetch(L, bind_call_captures(call), bind_inspect);
  if (changed) {
    bind_form_renew(L, call, form, changed);
    return false;
  }
  int n = stacked_count(form);
  for (int i = form->arg_count; sources->captured && i < n; i++)
    if (sources->places[i] > sources->found) read_hidden(L, call, form, i);
  for (int axis = 0; axis < sources->over_rank; axis++, n++) {
    call->live[n] = NULL;
    call->args[n].kind = RT_ARG_INTEGER;
    call->args[n].integer = (int64_t)call->config->cover[axis];
  }
  call->count = n;
  call->form = form;
  form->last_used = ++call->kernel->uses;
  return (!sources->found && !sources->captured) || check_buffers(L, call);
}

// Tries each form of the call's types, from `form` on, which is the newest.
static bool choose_form(lua_State *L, bind_call *call, bind_form *form) {
  const rt_config *config = call->config;
  int over_rank = config && config->is_over ? config->cover_rank : 0;
  int trimmed_rank = bind_call_trims(call) ? over_rank : 0;
  int captures = bind_call_captures(call);
  uint64_t analyses = call->kernel->analyses;
  const char *path = NULL;
  lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
  for (const bind_form *newest = form; form; form = form->next) {
    if (form != newest && !bind_form_has_types(form, call, call->count)) continue;
    if (form->sources.over_rank != (form->flags & ABI_USES_INDEX ? over_rank : trimmed_rank))
      continue;
    make_room(L, form);
    lua_rawgeti(L, captures - 1, form->slot);
    int place = form->sources.found ? read_found(L, call, form) : 0;
    if (analyses != call->kernel->analyses) return false; // by a finalizer, while it made a copy
    if (!place) return take_form(L, call, form);
    lua_settop(L, captures);
    if (!path) path = compiler_arguments_name(L, captures, place);
    lua_pop(L, 1);
  }
  bind_form_another(L, call, path);
  return false;
}

static inline bool find_form(lua_State *L, bind_call *call) {
  bind_form *form = call->kernel->forms;
  while (form && !bind_form_has_types(form, call, call->count)) form = form->next;
  if (!form) {
    bind_form_analyse(L, call, NULL);
    return false;
  }
  if (form->is_picky || bind_call_trims(call)) return choose_form(L, call, form);
  call->form = form;
  if (call->kernel->is_sealed) return true;
  make_room(L, form);
  int captures = bind_call_captures(call);
  lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
  lua_rawgeti(L, -1, form->slot);
  const char *changed = compiler_captures_fetch(L, captures, bind_inspect);
  if (!changed)
    return !form->hidden_count ||
           read_arguments(L, call, captures + 1, captures + form->hidden_count);
  bind_form_renew(L, call, form, changed);
  return false;
}

bool bind_call_find_form(lua_State *L, bind_call *call) { return find_form(L, call); }

void bind_call_restart(lua_State *L, const bind_call *call, int attempt) {
  if (attempt == MOST_ATTEMPTS)
    bind_error(L, "the captures of kernel '%s' change each time that they are read",
               call->kernel->name);
  lua_settop(L, call->top);
}

bool bind_call_try_read(lua_State *L, bind_call *call) {
  if (call->top - call->first >= ABI_MAX_ARGS)
    bind_error(L, "a launch has at most %d arguments, got %d", ABI_MAX_ARGS,
               call->top - call->first + 1);
  call->count = 0;
  call->has_live = false;
  call->form = call->kernel->forms;
  return read_arguments(L, call, call->first, call->top) &&
         (call->kernel->from_module || find_form(L, call));
}

void bind_call_read(lua_State *L, bind_call *call) {
  for (int attempt = 0; !bind_call_try_read(L, call); attempt++)
    bind_call_restart(L, call, attempt);
}
