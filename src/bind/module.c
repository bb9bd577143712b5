// Modules of CUDA C++, PTX or binary code. One is loaded on each device where it is first used.
#include "bind/module.h"

#include "bind/pack.h"
#include "bind/waiter.h"
#include "toolchain/includes.h"
#include "toolchain/module.h"
#include "toolchain/target.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPTIONS = 1024, LARGEST_FILE = 1 << 30, MODULE_WEIGHT = 256 << 10 };

// A module's user values. The last is a table from devices to boxes of rt_module.
enum { NAME = 1, TEXT, OPTIONS, INSTANCES, USER_VALUES = INSTANCES };

// Its strings are kept alive by its user values. Its headers are read once, when it is made, so
// that every later compilation sees the same code.
typedef struct {
  tc_cuda_source source;
  size_t size;
  bool is_image, is_collected;
  const char *options[];
} module_object;

static const bind_type module_type;

// What the loader's functions are given. An rt_module owns it.
typedef struct {
  rt_device *device;
  tc_module *module;
  char name[];
} instance;

static void *load_image(void *user, const void *bytes, size_t size, base_error *error) {
  instance *self = user;
  return rt_image_load(self->device, self->name, bytes, size, error);
}

static void unload_image(void *user, void *image) {
  rt_image_unload(((instance *)user)->device, image);
}

static bool locate_variable(void *user, void *image, const char *symbol, uint64_t *address,
                            base_error *error) {
  return rt_image_locate(((instance *)user)->device, image, symbol, address, error);
}

static bool list_kernels(void *user, void *image, base_text *symbols, base_error *error) {
  const rt_device *device = ((instance *)user)->device;
  return rt_device_backend(device)->module_list(rt_device_self(device), image, symbols, error);
}

static bool measure_parameter(void *user, void *image, const char *symbol, int n, uint32_t *size,
                              base_error *error) {
  const rt_device *device = ((instance *)user)->device;
  return rt_device_backend(device)->module_measure(rt_device_self(device), image, symbol, n, size,
                                                   error);
}

static void close_instance(void *owner) {
  tc_module_close(((instance *)owner)->module);
  free(owner);
}

static bool load_instance(const module_object *object, tc_supply supply, rt_module *module,
                          base_error *error) {
  static const tc_loader for_text = {load_image, unload_image, locate_variable, NULL, NULL};
  static const tc_loader for_all = {load_image, unload_image, locate_variable, list_kernels,
                                    measure_parameter};
  tc_cuda_source supplied = object->source, *source = &supplied;
  supplied.supply = supply;
  const rt_device_info *info = rt_device_details(rt_device_of(module));
  bool is_gpu = info->target && info->target->kind != TC_SHARED_LIBRARY;
  if (is_gpu && !tc_nvrtc_check_suits(source, source->name, info->arch, error)) return false;
  size_t size = strlen(source->name) + 1;
  instance *self = malloc(sizeof *self + size);
  if (!self) return base_fail_memory(error);
  memcpy(self->name, source->name, size);
  self->device = rt_device_of(module);
  const tc_loader *loader = rt_device_backend(self->device)->module_list ? &for_all : &for_text;
  self->module = object->is_image ? tc_module_open_image(source->name, source->text, object->size,
                                                         loader, self, error)
                                  : tc_module_open(source, info->arch, loader, self, error);
  rt_module_own(module, self, close_instance,
                self->module && tc_module_has_variables(self->module));
  return self->module;
}

// Another object's finalizer may still reach a module after its own has run.
static const module_object *living_module(lua_State *L, int index) {
  const module_object *object = lua_touserdata(L, index);
  if (object->is_collected) bind_error(L, "the module has been collected");
  return object;
}

// The module at `index` on `device`. It lasts until the collector next runs.
static rt_module *find_instance(lua_State *L, int index, rt_device *device) {
  static const luaL_Reg metamethods[] = {{"__gc", bind_box_release}, {NULL, NULL}};
  static const bind_type box_type = {.name = "instance", .metamethods = metamethods};
  const module_object *object = living_module(L, index);
  lua_getiuservalue(L, index, INSTANCES);
  lua_rawgetp(L, -1, device);
  bind_box *box = lua_touserdata(L, -1);
  base_error error;
  if (!box || !box->object || rt_is_dead(box->object)) {
    if (!rt_device_backend(device)->module_load)
      bind_error(L, "the %s device cannot run CUDA C++; use cuda, sim or cpu",
                 rt_device_name(device));
    bind_charge(L, bind_get_state(L), MODULE_WEIGHT);
    box = bind_new(L, &box_type, sizeof *box, 0);
    lua_rawsetp(L, -3, device);
    tc_supply supply = bind_supply(L, device);
    double start = rt_clock();
    rt_module *module = NULL;
    if (!rt_module_new(device, &module, &error) || !load_instance(object, supply, module, &error)) {
      rt_release(module);
      bind_raise(L, &error);
    }
    box->object = module;
    rt_context_trace_compile(device, object->source.name, start);
  }
  lua_pop(L, 2);
  if (!rt_object_ready(box->object, "module", &error)) bind_raise(L, &error);
  return box->object;
}

static bool load_function(rt_module *module, const char *name, rt_function **function,
                          base_error *error) {
  tc_module *code = ((instance *)rt_module_owner(module))->module;
  tc_member member;
  if (!tc_module_find(code, (tc_name){name, true}, &member, error) ||
      !rt_module_function(module, member.image, member.symbol, name, member.signature, function,
                          error))
    return false;
  rt_module_own(module, rt_module_owner(module), close_instance, tc_module_has_variables(code));
  const tc_mirror *mirror;
  for (int n = 0; (mirror = tc_module_mirror(code, &member, n)); n++)
    if (!rt_function_mirror(*function, member.image, mirror->home, mirror->symbol, error))
      return false;
  return true;
}

void bind_module_load_kernel(lua_State *L, int index, bind_kernel *kernel, rt_device *device) {
  lua_getiuservalue(L, index, BIND_KERNEL_CODE);
  rt_module *module = find_instance(L, lua_gettop(L), device);
  lua_pop(L, 1);
  double start = rt_clock();
  rt_function *function = NULL;
  base_error error;
  if (!load_function(module, kernel->name, &function, &error)) {
    rt_release(function);
    bind_raise(L, &error);
  }
  bind_form_add(kernel->forms, (bind_variant){.device = device, .function = function});
  rt_context_trace_compile(device, kernel->name, start);
}

// The code of the kernel at 1 on the current device. It lasts until the collector next runs.
static tc_module *find_code(lua_State *L) {
  rt_device *device = bind_current_device(L, bind_get_state(L));
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  rt_module *module = find_instance(L, lua_gettop(L), device);
  lua_pop(L, 1);
  return ((instance *)rt_module_owner(module))->module;
}

const abi_signature *bind_module_signature(lua_State *L) {
  const bind_kernel *kernel = lua_touserdata(L, 1);
  tc_member member;
  base_error error;
  if (!tc_module_find(find_code(L), (tc_name){kernel->name, true}, &member, &error))
    bind_raise(L, &error);
  return member.signature;
}

static void push_new_layout(lua_State *L) {
  const bind_kernel *kernel = lua_touserdata(L, 1);
  void **guard = bind_guard(L, free);
  tc_layout layout = {0};
  base_error error;
  bool ok = tc_module_layout(find_code(L), kernel->name, &layout, &error);
  *guard = layout.items;
  if (!ok) {
    base_fail(&error, error.status, "cannot read the structs that kernel '%s' takes: %s",
              kernel->name, error.message);
    bind_raise(L, &error);
  }
  size_t size = layout.count * sizeof *layout.items;
  memcpy(lua_newuserdatauv(L, size, 0), layout.items, size);
  bind_unguard(guard);
  lua_remove(L, -2);
}

// The kernel's store has it under the device, since a struct may depend on the architecture.
const tc_node *bind_module_push_layout(lua_State *L) {
  const rt_device *device = bind_current_device(L, bind_get_state(L));
  bool has_source = bind_module_push_text(L, 1);
  lua_pop(L, 1);
  lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
  if (lua_rawgetp(L, -1, device) == LUA_TNIL && has_source) {
    lua_pop(L, 1);
    push_new_layout(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -3, device);
  }
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

bool bind_module_push_text(lua_State *L, int index) {
  lua_getiuservalue(L, index, BIND_KERNEL_CODE);
  const module_object *object = lua_touserdata(L, -1);
  lua_getiuservalue(L, -1, TEXT);
  lua_remove(L, -2);
  return !object->is_image;
}

const tc_cuda_code *bind_module_compile(lua_State *L, int index, const char *arch) {
  const bind_kernel *kernel = lua_touserdata(L, index);
  lua_getiuservalue(L, index, BIND_KERNEL_CODE);
  const module_object *object = living_module(L, -1);
  lua_pop(L, 1);
  if (object->is_image) return NULL;
  tc_cuda_source source = object->source;
  source.names = &(tc_name){kernel->name, true};
  source.name_count = 1;
  source.needs_cubin = true;
  void **guard = bind_guard(L, free);
  base_error error;
  *guard = tc_nvrtc_compile(&source, arch, &error);
  if (!*guard) bind_raise(L, &error);
  return *guard;
}

static int get_kernel(lua_State *L) {
  bind_check(L, 1, &module_type);
  bind_check_text(L, 2, "a kernel's name");
  rt_device *device = bind_current_device(L, bind_get_state(L));
  lua_settop(L, 2);
  bind_kernel *kernel = bind_kernel_new(L);
  kernel->from_module = true;
  bind_form_new(L, 1, kernel);
  bind_module_load_kernel(L, 1, kernel, device);
  return 1;
}

static bool view_as_compounds(rt_view *bytes, base_type type, base_error *error) {
  if (bytes->bytes % type.compound->size == 0) return rt_view_reinterpret(bytes, type, error);
  return base_fail(error, BASE_INVALID,
                   "its %" PRIu64 " bytes are not a whole number of %s, which has %u", bytes->bytes,
                   type.compound->name, type.compound->size);
}

static int get_global(lua_State *L) {
  bind_check(L, 1, &module_type);
  const char *name = bind_check_text(L, 2, "a variable's name");
  base_type type = bind_check_type(L, 3);
  rt_view *view = bind_blank_buffer(L);
  rt_module *module = find_instance(L, 1, bind_current_device(L, bind_get_state(L)));
  tc_module *code = ((instance *)rt_module_owner(module))->module;
  tc_member member;
  base_error error;
  if (!tc_module_find(code, (tc_name){name, false}, &member, &error)) bind_raise(L, &error);
  base_dtype dtype = type.compound ? BASE_U8 : type.dtype;
  if (!rt_module_variable(module, member.image, member.symbol, dtype, view, &error) ||
      (type.compound && !view_as_compounds(view, type, &error))) {
    base_fail(&error, error.status, "cannot view '%s': %s", name, error.message);
    bind_raise(L, &error);
  }
  return 1;
}

// While a module is made, the stack holds its text, its options table, its name and NVRTC's list.
enum { AT_TEXT = 1, AT_TABLE, AT_NAME, AT_LIST };

static void add_option(lua_State *L) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, AT_LIST);
  if (count == MOST_OPTIONS)
    bind_error(L, "a module has at most %d options, defines and folders", MOST_OPTIONS);
  lua_rawseti(L, AT_LIST, count + 1);
}

// Raises on a key of the table on top of the stack that would be passed over.
static void check_list(lua_State *L, const char *key, bool takes_names) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, -1);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    lua_Integer place = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if ((place < 1 || place > count) && (lua_isinteger(L, -2) || !takes_names))
      bind_error(L, "'%s' must be a list, but one of its keys is %s", key, bind_push_found(L, -2));
  }
}

// Adds the string, or the list of strings, under `key`, each after `prefix`.
static void add_strings(lua_State *L, const char *key, const char *prefix) {
  const char *what = lua_pushfstring(L, "each of '%s'", key);
  int type = lua_getfield(L, AT_TABLE, key), value = lua_gettop(L);
  if (type == LUA_TTABLE) check_list(L, key, strcmp(key, "defines") == 0);
  lua_Integer count = type == LUA_TTABLE ? (lua_Integer)lua_rawlen(L, value) : type != LUA_TNIL;
  for (lua_Integer i = 1; i <= count; i++) {
    if (type == LUA_TTABLE) lua_rawgeti(L, value, i);
    lua_pushfstring(L, "%s%s", prefix, bind_check_text(L, -1, what));
    add_option(L);
    lua_settop(L, value);
  }
  lua_settop(L, AT_LIST);
}

// An early NVRTC 12 lacks the builtin, and takes a constant 0.0 / 0.0 to equal itself.
static const char *spell_nan(void) {
  tc_nvrtc_info nvrtc;
  bool is_early =
      tc_nvrtc_describe(&nvrtc, &(base_error){0}) && nvrtc.major == 12 && nvrtc.minor < 4;
  return is_early ? "__longlong_as_double(0x7ff8000000000000)"
                  : "__builtin_bit_cast(double, 0x7ff8000000000000)";
}

// A C++ expression of exactly that value. printf's point is the locale's, and may be several bytes.
static const char *spell_float(double value, char digits[64]) {
  if (isnan(value)) return spell_nan();
  if (isinf(value)) return value > 0 ? "(1.0 / 0.0)" : "(-1.0 / 0.0)";
  snprintf(digits, 64, "%a", value);
  char *point = digits + strspn(digits, "-x01");
  if (*point == 'p') return digits;
  const char *fraction = point + strcspn(point, "0123456789abcdef");
  *point = '.';
  memmove(point + 1, fraction, strlen(fraction) + 1);
  return digits;
}

// With a macro's name and value on top of the stack.
static void add_define(lua_State *L) {
  static const char letters[] = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const char *name = bind_check_text(L, -2, "a define's name");
  if (!*name || name[strspn(name, letters)] || (*name >= '0' && *name <= '9'))
    bind_error(L, "the define '%s' does not have a macro's name", name);
  char digits[64];
  const char *value = digits;
  if (lua_isboolean(L, -1))
    value = lua_toboolean(L, -1) ? "1" : "0";
  else if (lua_isinteger(L, -1))
    snprintf(digits, sizeof digits, "%lld", (long long)lua_tointeger(L, -1));
  else if (lua_type(L, -1) == LUA_TNUMBER)
    value = spell_float(lua_tonumber(L, -1), digits);
  else
    value = bind_check_text(L, -1, "a define's value, unless a number or a boolean,");
  lua_pushfstring(L, "-D%s=%s", name, value);
  add_option(L);
}

static void add_defines(lua_State *L) {
  if (lua_getfield(L, AT_TABLE, "defines") == LUA_TTABLE) {
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
      if (!lua_isinteger(L, -2)) add_define(L);
  }
  lua_settop(L, AT_LIST);
}

static void add_arch(lua_State *L) {
  int number = bind_read_arch_option(L, AT_TABLE);
  if (!number) return;
  lua_pushfstring(L, "-arch=sm_%da", number);
  add_option(L);
}

static int compare_options(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// With the text, the options and the default name on the stack.
static int make_module(lua_State *L, bool is_image) {
  static const char *const keys[] = {"name", "options", "defines", "include", "arch", NULL};
  if (lua_isnil(L, AT_TABLE)) {
    lua_newtable(L);
    lua_replace(L, AT_TABLE);
  }
  bind_check_keys(L, AT_TABLE, "module option", keys);
  if (lua_getfield(L, AT_TABLE, "name") != LUA_TNIL) lua_copy(L, -1, AT_NAME);
  lua_settop(L, AT_NAME);
  lua_newtable(L);
  add_defines(L);
  size_t named = lua_rawlen(L, AT_LIST);
  add_strings(L, "defines", "-D");
  add_strings(L, "include", "-I");
  add_strings(L, "options", "");
  add_arch(L);
  int count = (int)lua_rawlen(L, AT_LIST);
  if (is_image && count > 0)
    bind_error(L, "%s is compiled already, so it takes no options, defines or include folders",
               bind_check_text(L, AT_NAME, "a module's name"));
  module_object *object =
      bind_new(L, &module_type, sizeof *object + count * sizeof *object->options, USER_VALUES);
  int module = lua_gettop(L);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, AT_LIST, i + 1);
    object->options[i] = lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  // A table's order differs from run to run, and the cache's key must not.
  qsort((void *)object->options, named, sizeof *object->options, compare_options);
  object->is_image = is_image;
  object->source = (tc_cuda_source){.name = bind_check_text(L, AT_NAME, "a module's name"),
                                    .text = lua_tolstring(L, AT_TEXT, &object->size),
                                    .options = object->options,
                                    .option_count = count,
                                    .waiter = bind_waiter(bind_get_state(L))};
  base_error error;
  if (!is_image && !(object->source.headers = tc_headers_read(&object->source, &error)))
    bind_raise(L, &error);
  lua_pushvalue(L, AT_NAME);
  lua_pushvalue(L, AT_TEXT);
  lua_pushvalue(L, AT_LIST);
  lua_newtable(L);
  for (int value = USER_VALUES; value; value--) lua_setiuservalue(L, module, value);
  find_instance(L, module, bind_current_device(L, bind_get_state(L)));
  return 1;
}

static void check_allowed(lua_State *L) {
  if (bind_get_state(L)->restricted) bind_error(L, "CUDA C++ is not allowed in restricted mode");
  lua_settop(L, AT_TABLE);
}

static void check_source(lua_State *L, const char *what) {
  bool is_string = lua_type(L, AT_TEXT) == LUA_TSTRING;
  if (is_string && tc_is_wide_text(lua_tostring(L, AT_TEXT), lua_rawlen(L, AT_TEXT)))
    bind_error(L, "%s is UTF-16 or UTF-32: save it as UTF-8", what);
  bind_check_text(L, AT_TEXT, what);
}

static int module_from_source(lua_State *L) {
  check_allowed(L);
  check_source(L, "a module's source");
  lua_pushliteral(L, "module.cu");
  return make_module(L, false);
}

static void close_file(void *file) { fclose(file); }

static void push_file(lua_State *L, const char *path) {
  void **file = bind_guard(L, close_file);
  *file = fopen(path, "rbe");
  if (!*file) bind_error(L, "cannot open %s: %s", path, strerror(errno));
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  size_t count;
  do {
    count = fread(luaL_prepbuffsize(&text, 1 << 16), 1, 1 << 16, *file);
    luaL_addsize(&text, count);
  } while (count == 1 << 16 && luaL_bufflen(&text) <= LARGEST_FILE);
  int problem = ferror(*file) ? errno : luaL_bufflen(&text) > LARGEST_FILE ? EFBIG : 0;
  bind_unguard(file);
  if (problem) bind_error(L, "cannot read %s: %s", path, strerror(problem));
  luaL_pushresult(&text);
  lua_remove(L, -2);
}

// In either case. strcasecmp will not do, since in Turkish 'I' is not a capital 'i'.
static bool has_suffix(const char *path, const char *suffix) {
  const char *at = strrchr(path, '.');
  for (; at && *at && *suffix; at++, suffix++)
    if ((*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at) != *suffix) return false;
  return at && !*at && !*suffix;
}

static int module_from_file(lua_State *L) {
  check_allowed(L);
  const char *path = bind_check_text(L, 1, "a module's path");
  bool is_image =
      has_suffix(path, ".ptx") || has_suffix(path, ".cubin") || has_suffix(path, ".fatbin");
  if (!is_image && !has_suffix(path, ".cu") && !has_suffix(path, ".cuh"))
    bind_error(L, "cannot tell what %s holds: it must end in .cu, .ptx, .cubin or .fatbin", path);
  lua_pushvalue(L, 1);
  push_file(L, path);
  lua_replace(L, AT_TEXT);
  if (!is_image) check_source(L, path);
  return make_module(L, is_image);
}

static const char *const fields[] = {"name", NULL};

static int index_module(lua_State *L) {
  bind_check(L, 1, &module_type);
  return bind_find_name(L, 2, fields) == 0 && lua_getiuservalue(L, 1, NAME);
}

static int spell_module(lua_State *L) {
  const module_object *object = bind_check(L, 1, &module_type);
  lua_pushfstring(L, "module %s", object->source.name);
  return 1;
}

static int collect_module(lua_State *L) {
  module_object *object = bind_check(L, 1, &module_type);
  tc_headers_free((tc_headers *)object->source.headers);
  object->source.headers = NULL;
  object->is_collected = true;
  return 0;
}

static const luaL_Reg methods[] = {{"kernel", get_kernel}, {"global", get_global}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {
    {"__tostring", spell_module}, {"__gc", collect_module}, {NULL, NULL}};
static const bind_type module_type = {"module", methods, metamethods, index_module, fields, NULL};

void bind_open_module(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"module", module_from_source}, {"module_file", module_from_file}, {NULL, NULL}};
  bind_functions(L, functions);
}
