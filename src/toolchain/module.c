// A CUDA C++ module: its source, and the names that have been looked up in it.
//
// A name is first sought among the first image's demangled symbols, which costs no compilation.
// Where that leaves its types unknown, or finds nothing, NVRTC is asked what the name means. An
// instance of a template that no image has yet is compiled into an image of its own.
#include "toolchain/module.h"

#include "toolchain/images.h"
#include "toolchain/includes.h"
#include "toolchain/packed.h"
#include "toolchain/signature.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 1024 };

// A name that has been looked up.
typedef struct entry {
  struct entry *next;
  char *expression, *symbol;
  tc_image *image;
  abi_signature *signature; // NULL for a variable
} entry;

// The symbol of an extern "C" kernel says nothing of its parameters, so the compiler is asked.
typedef struct {
  const char *symbol, *mangled_type;
} kernel_type;

struct tc_module {
  tc_images images;
  base_arena arena;      // for every string but an entry's
  tc_cuda_source source; // with no text if the module came compiled
  const char *arch;
  entry *entries;
  BASE_ARRAY(kernel_type) types;
};

static const char *keep_string(tc_module *module, const char *string) {
  return base_arena_string(&module->arena, string, strlen(string));
}

// False if out of memory.
static bool keep_source(tc_module *module, const tc_cuda_source *source, const char *arch) {
  const char **options = (const char **)base_arena_take(
      &module->arena, (size_t)source->option_count * sizeof *options);
  if (!options) return false;
  for (int i = 0; i < source->option_count; i++)
    if (!(options[i] = keep_string(module, source->options[i]))) return false;
  module->source = (tc_cuda_source){.name = keep_string(module, source->name),
                                    .text = source->text ? keep_string(module, source->text) : NULL,
                                    .options = options,
                                    .option_count = source->option_count,
                                    .headers = source->headers,
                                    .waiter = source->waiter,
                                    .supply = source->supply};
  module->arch = keep_string(module, arch);
  return module->source.name && (module->source.text || !source->text) && module->arch;
}

static tc_module *new_module(const tc_cuda_source *source, const char *arch,
                             const tc_loader *loader, void *user, base_error *error) {
  tc_module *module = calloc(1, sizeof *module);
  if (!module || !keep_source(module, source, arch)) {
    tc_module_close(module);
    base_fail_memory(error);
    return NULL;
  }
  module->images.loader = *loader;
  module->images.user = user;
  return module;
}

static tc_module *keep_if(bool ok, tc_module *module) {
  if (!ok) tc_module_close(module);
  return ok ? module : NULL;
}

tc_module *tc_module_open(const tc_cuda_source *source, const char *arch, const tc_loader *loader,
                          void *user, base_error *error) {
  tc_module *module = new_module(source, arch, loader, user, error);
  tc_cuda_code *code = module ? tc_obtain_code(&module->source, arch, error) : NULL;
  bool has_cubin = code && code->cubin_size;
  bool ok = code && tc_images_load(&module->images, has_cubin ? code->cubin : code->ptx,
                                   has_cubin ? code->cubin_size : code->ptx_size, code->ptx, error);
  free(code);
  return keep_if(ok, module);
}

tc_module *tc_module_open_image(const char *name, const void *bytes, size_t size,
                                const tc_loader *loader, void *user, base_error *error) {
  if (tc_is_wide_text(bytes, size)) {
    base_fail(error, BASE_INVALID, "%s is UTF-16 or UTF-32: save it as UTF-8", name);
    return NULL;
  }
  if (size >= 3 && tc_past_mark(bytes) != bytes) {
    bytes = tc_past_mark(bytes);
    size -= 3;
  }
  bool is_ptx = tc_image_kind_of(bytes, size) == TC_IMAGE_PTX;
  if (!tc_image_check(bytes, size, error)) {
    base_fail(error, BASE_INVALID, "%s is %s", name, error->message);
    return NULL;
  }
  if (!is_ptx && !loader->list) {
    base_fail(error, BASE_UNAVAILABLE,
              "%s is machine code, which only the cuda device runs; use its PTX or its source",
              name);
    return NULL;
  }
  base_text copy = {0};
  base_text_add_bytes(&copy, bytes, size);
  tc_module *module = new_module(&(tc_cuda_source){.name = name}, "", loader, user, error);
  bool ok = module && (!copy.failed || base_fail_memory(error)) &&
            tc_images_load(&module->images, copy.data, size, is_ptx ? copy.data : NULL, error);
  base_text_free(&copy);
  return keep_if(ok, module);
}

static void free_entry(entry *e) {
  free(e->expression);
  free(e->symbol);
  free(e->signature);
  free(e);
}

void tc_module_close(tc_module *module) {
  if (!module) return;
  for (entry *e; (e = module->entries); free_entry(e)) module->entries = e->next;
  tc_images_free(&module->images);
  base_arena_free(&module->arena);
  free(module->types.items);
  free(module);
}

static bool set_symbol(entry *e, const char *symbol, base_error *error) {
  free(e->symbol);
  e->symbol = strdup(symbol);
  return e->symbol || base_fail_memory(error);
}

static bool read_slots(tc_module *module, const entry *e, tc_slots *slots, base_error *error) {
  if (e->image->outline.ptx)
    return tc_ptx_slots(e->image->outline.ptx, e->symbol, slots) || base_fail_memory(error);
  for (int n = 0;; n++) {
    tc_slot slot = {TC_SLOT_BITS, 0};
    if (!module->images.loader.measure(module->images.user, e->image->handle, e->symbol, n,
                                       &slot.size, error))
      return false;
    if (slot.size == 0) return true;
    if (!BASE_APPEND(*slots, slot)) return base_fail_memory(error);
  }
}

// `mangled` spells out the parameter types of the entry's kernel, if anything does.
static bool set_signature(tc_module *module, entry *e, const char *mangled, base_error *error) {
  tc_slots slots = {0};
  char *demangled = tc_demangle(mangled, error);
  if (demangled && read_slots(module, e, &slots, error))
    e->signature = tc_signature_of(demangled, slots.items, (int)slots.count, error);
  free(demangled);
  free(slots.items);
  return e->signature != NULL;
}

static bool lacks(const tc_module *module, const entry *e, const char *what, const char *detail,
                  base_error *error) {
  return base_fail(error, BASE_INVALID, "%s has no %s '%s'%s%s", module->source.name, what,
                   e->expression, *detail ? ": " : "", detail);
}

// Asks the compiler what a name means. Unless it `instantiates`, no code is made.
static tc_cuda_code *ask_compiler(tc_module *module, const entry *e, bool is_kernel,
                                  bool instantiates, base_error *error) {
  tc_cuda_source source = module->source;
  source.names = &(tc_name){e->expression, is_kernel};
  source.name_count = 1;
  source.names_only = !instantiates;
  base_text refusal = {0};
  source.name_refusal = &refusal;
  tc_cuda_code *code = tc_obtain_code(&source, module->arch, error);
  if (refusal.failed)
    base_fail_memory(error);
  else if (refusal.data)
    lacks(module, e, is_kernel ? "kernel" : "variable", refusal.data, error);
  base_text_free(&refusal);
  return code;
}

static bool is_mangled(const char *symbol) { return strncmp(symbol, "_Z", 2) == 0; }

static const char *known_type(const tc_module *module, const char *symbol) {
  for (uint32_t i = 0; i < module->types.count; i++)
    if (strcmp(module->types.items[i].symbol, symbol) == 0)
      return module->types.items[i].mangled_type;
  return NULL;
}

// Each question parses the whole source, which takes seconds with CUB. So one about an extern "C"
// kernel asks about the others too. If one of them has no global name, nothing is learnt.
static bool learn_types(tc_module *module, const char *symbol, base_error *error) {
  tc_name names[TC_MAX_NAMES] = {{symbol, true}};
  tc_cuda_source source = module->source;
  source.names = names;
  source.name_count = 1;
  source.names_only = true;
  for (uint32_t i = 0; i < module->images.first->kernels.count; i++) {
    const char *other = module->images.first->kernels.items[i];
    bool wanted = !is_mangled(other) && strcmp(other, symbol) != 0 && !known_type(module, other);
    if (wanted && source.name_count < TC_MAX_NAMES)
      names[source.name_count++] = (tc_name){other, true};
  }
  tc_cuda_code *code = tc_obtain_code(&source, module->arch, error);
  if (!code) return error->status == BASE_COMPILE;
  bool ok = true;
  for (int i = 0; ok && i < source.name_count; i++) {
    kernel_type type = {keep_string(module, names[i].expression),
                        keep_string(module, code->symbols[i].lowered_type)};
    ok = type.symbol && type.mangled_type && BASE_APPEND(module->types, type);
  }
  free(code);
  return ok || base_fail_memory(error);
}

static bool compile_kernel(tc_module *module, entry *e, base_error *error) {
  if (e->symbol && !is_mangled(e->symbol)) {
    if (!known_type(module, e->symbol) && !learn_types(module, e->symbol, error)) return false;
    const char *type = known_type(module, e->symbol);
    if (type) return set_signature(module, e, type, error);
  }
  tc_cuda_code *code = ask_compiler(module, e, true, !e->symbol, error);
  if (!code) return false;
  bool ok = set_symbol(e, code->symbols[0].lowered, error);
  while (ok && e->image && !tc_image_has_kernel(e->image, e->symbol)) e->image = e->image->next;
  if (ok && !e->image) {
    ok = tc_ptx_has_kernel(code->ptx, e->symbol) || lacks(module, e, "kernel", "", error);
    e->image = ok ? tc_images_link(&module->images, code, e->expression, error) : NULL;
  }
  ok = ok && e->image && set_signature(module, e, code->symbols[0].lowered_type, error);
  free(code);
  return ok;
}

// Sets the entry's symbol if the first image has one kernel of its name. Appends every kernel's
// name to `all`.
static bool match_kernel(tc_module *module, entry *e, base_text *all, base_error *error) {
  int matches = 0;
  base_text_add(all, "");
  for (uint32_t i = 0; i < module->images.first->kernels.count; i++) {
    const char *symbol = module->images.first->kernels.items[i];
    char *demangled = tc_demangle(symbol, error);
    if (!demangled) return false;
    bool match = strcmp(symbol, e->expression) == 0 || tc_is_named(demangled, e->expression);
    base_text_printf(all, "%s%s", all->length ? "; " : "it has ", demangled);
    free(demangled);
    matches += match;
    if (match && !set_symbol(e, symbol, error)) return false;
  }
  if (all->failed) return base_fail_memory(error);
  return matches <= 1 ||
         base_fail(error, BASE_INVALID, "'%s' is overloaded in %s, so add its parameter list: %s",
                   e->expression, module->source.name, all->data);
}

static bool find_kernel(tc_module *module, entry *e, base_error *error) {
  base_text all = {0};
  bool ok = match_kernel(module, e, &all, error);
  // A mangled name gives its parameters' types, unless they depend on a template's arguments.
  bool spelled = ok && e->symbol && is_mangled(e->symbol) &&
                 (!strchr(e->expression, '<') || strchr(e->expression, '('));
  if (ok && module->source.text && !spelled)
    ok = compile_kernel(module, e, error);
  else if (ok)
    ok = e->symbol ? set_signature(module, e, e->symbol, error)
                   : lacks(module, e, "kernel", all.data, error);
  base_text_free(&all);
  return ok;
}

// "ns::counter" is _ZN2ns7counterE; a name outside all namespaces is itself.
static void mangle_variable(const char *name, base_text *out) {
  if (!strstr(name, "::")) {
    base_text_add(out, name);
    return;
  }
  base_text_add(out, "_ZN");
  while (*name) {
    int length = (int)strcspn(name, ":");
    base_text_printf(out, "%d%.*s", length, length, name);
    name += length + (int)strspn(name + length, ":");
  }
  base_text_add(out, "E");
}

static bool take_home(tc_module *module, entry *e, base_error *error) {
  e->image = tc_images_home(&module->images, e->symbol);
  return e->image ? tc_images_view(&module->images, e->symbol, error)
                  : lacks(module, e, "variable", "", error);
}

static bool find_variable(tc_module *module, entry *e, base_error *error) {
  base_text mangled = {0};
  mangle_variable(e->expression, &mangled);
  e->symbol = base_text_take(&mangled);
  if (!e->symbol) return base_fail_memory(error);
  if (!e->image->outline.ptx) return true; // only the device knows what a binary has
  if (!module->source.text || tc_images_home(&module->images, e->symbol))
    return take_home(module, e, error);
  tc_cuda_code *code = ask_compiler(module, e, false, false, error);
  bool ok = code && set_symbol(e, code->symbols[0].lowered, error);
  free(code);
  return ok && take_home(module, e, error);
}

static entry *add_entry(tc_module *module, tc_name name, base_error *error) {
  entry *e = calloc(1, sizeof *e);
  if (e) *e = (entry){module->entries, strdup(name.expression), .image = module->images.first};
  if (!e || !e->expression)
    base_fail_memory(error);
  else if (name.is_kernel ? find_kernel(module, e, error) : find_variable(module, e, error))
    return module->entries = e;
  if (e) free_entry(e);
  return NULL;
}

static bool is_entry_for(const entry *e, tc_name name) {
  bool is_kernel = e->signature != NULL;
  return is_kernel == name.is_kernel && strcmp(e->expression, name.expression) == 0;
}

bool tc_module_find(tc_module *module, tc_name name, tc_member *member, base_error *error) {
  size_t length = strcspn(name.expression, "\r\n\\");
  if (length == 0 || length > MAX_NAME_LENGTH || name.expression[length])
    return base_fail(error, BASE_INVALID, "'%.80s' is not a C++ name", name.expression);
  entry *e = module->entries;
  while (e && !is_entry_for(e, name)) e = e->next;
  if (!e) e = add_entry(module, name, error);
  if (e) *member = (tc_member){e->image->handle, e->symbol, e->signature};
  return e != NULL;
}

// Not every name that finds a kernel is C++, and not every type can be named from its symbol: so a
// probe by the name comes first, and then one by the types.
bool tc_module_layout(tc_module *module, const char *kernel, tc_layout *layout, base_error *error) {
  tc_member member = {0};
  if (!tc_module_find(module, (tc_name){kernel, true}, &member, error) || !member.signature)
    return false;
  char *demangled = tc_demangle(member.symbol, error);
  if (!demangled) return false;
  base_text probes[2] = {0}, type = {0};
  if (!is_mangled(kernel) && kernel[strlen(kernel) - 1] != ')')
    base_text_printf(&probes[0], "&%s", kernel);
  tc_spell_kernel_type(demangled, member.signature->count, &type);
  if (type.data) base_text_printf(&probes[1], "(%s)0", type.data);
  bool ok = base_fail(error, BASE_COMPILE, "its name is not one that C++ can use");
  if (type.failed || probes[0].failed || probes[1].failed) base_fail_memory(error);
  for (int i = 0; i < 2; i++) {
    if (!ok && error->status == BASE_COMPILE && probes[i].data)
      ok = tc_layout_read(&module->source, module->arch, probes[i].data, member.signature, layout,
                          error);
    base_text_free(&probes[i]);
  }
  base_text_free(&type);
  free(demangled);
  return ok;
}

const tc_mirror *tc_module_mirror(const tc_module *module, const tc_member *member, int n) {
  for (const tc_image *im = module->images.first; im; im = im->next)
    if (im->handle == member->image && (uint32_t)n < im->mirrors.count)
      return &im->mirrors.items[n];
  return NULL;
}

bool tc_module_has_variables(const tc_module *module) { return module->images.has_variables; }
