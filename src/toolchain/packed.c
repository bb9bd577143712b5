// Finds code in a pack. A Lua kernel is always translated, and its text names its code, so a pack
// can never give code that a changed kernel has outgrown.
#include "toolchain/packed.h"

#include "toolchain/includes.h"
#include "toolchain/packer.h"

#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// A listing has comments where code that is built has marks.
static bool only_tells_place(const char *line) {
  return starts_with(line, "#line ") || starts_with(line, "#define MW_PROGRAM ") ||
         starts_with(line + strspn(line, " "), "// ");
}

tc_cache_key tc_program_digest(const abi_program *program) {
  int64_t options[] = {program->flags & (ABI_FAST_MATH | ABI_EXACT), program->specific_arch};
  tc_cache_key key = {0};
  tc_cache_key_add(&key, options, sizeof options);
  size_t entry_length = strlen(program->entry);
  for (const char *line = program->source, *end; *line; line = end + (*end == '\n')) {
    end = line + strcspn(line, "\n");
    if (only_tells_place(line)) continue;
    const char *entry = end - 1 - entry_length;
    bool opens_kernel = starts_with(line, "extern \"C\" __global__ ") && entry > line &&
                        starts_with(entry, program->entry);
    tc_cache_key_add(&key, line, (size_t)((opens_kernel ? entry : end) - line));
  }
  return key;
}

static tc_item new_item(tc_item_kind kind, tc_cache_key key, const tc_target *target,
                        const char *name) {
  tc_cache_key_add(&key, &kind, sizeof kind);
  tc_cache_key_add(&key, target, sizeof *target);
  return (tc_item){.key = key, .kind = kind, .arch = target->arch, .name = name, .symbol = ""};
}

// A GPU's code reports a fault under its program's id. So twins that differ only in their lines or
// their messages each have an item, though either would do for a script that has been edited.
tc_item tc_program_item(const abi_program *program, const tc_target *target) {
  tc_item item = new_item(TC_ITEM_PROGRAM, tc_program_digest(program), target, program->name);
  if (target->kind == TC_SHARED_LIBRARY) return item;
  tc_cache_key sites = {0};
  for (int i = 0; i < program->site_count; i++) {
    tc_cache_key_add(&sites, &program->sites[i].line, sizeof(int));
    tc_cache_key_add_string(&sites, program->sites[i].text);
  }
  item.detail = sites.low;
  item.id = program->id;
  item.symbol = program->entry;
  return item;
}

tc_item tc_sample_item(const abi_program *general, const tc_target *target) {
  return new_item(TC_ITEM_SAMPLE, tc_program_digest(general), target, general->name);
}

const tc_item *tc_packed_program(const tc_pack *pack, const abi_program *program,
                                 const tc_target *target) {
  tc_item wanted = tc_program_item(program, target);
  const tc_item *item = tc_pack_find(pack, wanted.key, wanted.detail);
  return item ? item : tc_pack_next(pack, wanted.key, NULL);
}

bool tc_packed_binary(const tc_item *item, abi_program *program, const tc_target *target,
                      tc_binary *binary, base_error *error) {
  if (item->id) {
    char *entry = strdup(item->symbol);
    if (!entry) return base_fail_memory(error);
    free(program->entry);
    program->entry = entry;
    program->id = item->id;
  }
  *binary = (tc_binary){.kind = target->kind, .size = item->size};
  binary->bytes = binary->block = tc_pack_fetch(item, error);
  return binary->bytes != NULL;
}

// How well a machine's code suits a device: the higher the better, and 0 if it cannot be loaded.
static uint64_t rate(const tc_machine *machine, const tc_target *own, uint32_t max_shared,
                     bool can_compile) {
  const tc_target *target = &machine->target;
  if (own->kind == TC_SHARED_LIBRARY)
    return target->kind == TC_SHARED_LIBRARY ? (uint64_t)tc_processor_level(target, own) : 0;
  uint32_t capability = (uint32_t)tc_target_capability(own);
  bool is_cubin = target->kind == TC_CUBIN;
  if (target->kind == TC_SHARED_LIBRARY || machine->capability > capability ||
      machine->max_shared > max_shared)
    return 0;
  if (is_cubin ? own->kind != TC_CUBIN || machine->capability / 10 != capability / 10 : can_compile)
    return 0;
  return (uint64_t)is_cubin << 48 | (uint64_t)machine->capability << 32 | machine->max_shared;
}

const tc_machine *tc_packed_machine(const tc_pack *pack, const tc_target *own, uint32_t max_shared,
                                    bool can_compile, const tc_machine *after) {
  const tc_machine *best = NULL;
  uint64_t highest = 0, ceiling = after ? rate(after, own, max_shared, can_compile) : UINT64_MAX;
  for (uint32_t i = 0; i < pack->machines.count; i++) {
    uint64_t rating = rate(&pack->machines.items[i], own, max_shared, can_compile);
    if (rating <= highest || rating >= ceiling) continue;
    best = &pack->machines.items[i];
    highest = rating;
  }
  return best;
}

static const char *without_folders(const char *name) {
  const char *slash = strrchr(name, '/');
  return slash ? slash + 1 : name;
}

// People who have packed a kernel of that name need to hear what else counts.
static const char *hint_for(const tc_pack *pack, const char *name) {
  for (const tc_item *item = pack->items.items; item < pack->items.items + pack->items.count;
       item++) {
    if (strcmp(without_folders(item->name), without_folders(name)) != 0) continue;
    if (item->kind == TC_ITEM_PROGRAM)
      return " for this device with this code, these captures, argument types and block";
    if (item->kind == TC_ITEM_MODULE)
      return " for this device with this source, headers and options";
  }
  return "";
}

bool tc_fail_unpacked(const tc_pack *pack, const char *what, const char *name, base_error *error) {
  if (!pack || !pack->machines.count)
    return base_fail(error, error->status, "cannot compile %s '%s': %s", what, name,
                     error->message);
  base_text archs = {0};
  for (uint32_t i = 0; i < pack->machines.count; i++)
    if (pack->machines.items[i].is_listed)
      base_text_printf(&archs, "%s%s", archs.length ? ", " : "",
                       pack->machines.items[i].target.arch);
  base_fail(error, BASE_UNAVAILABLE,
            "%s '%s' is not in the pack (which is for %s)%s, and cannot be compiled: %s", what,
            name, archs.data ? archs.data : "", hint_for(pack, name), error->message);
  base_text_free(&archs);
  return false;
}

// The key leaves out where the source and its headers are. The detail stands for what is in those
// headers, and is 0 if none is found.
tc_item tc_module_item(const tc_cuda_source *source, const tc_target *target) {
  tc_cache_key key = {0};
  tc_cache_key_add_string(&key, source->text);
  for (int i = 0; i < source->option_count; i++)
    if (!tc_option_value(source, &i, "-I", "--include-path"))
      tc_cache_key_add_string(&key, source->options[i]);
  tc_cache_key_add(&key, &source->names_only, sizeof(bool));
  for (int i = 0; i < source->name_count; i++) {
    tc_cache_key_add(&key, &source->names[i].is_kernel, sizeof(bool));
    tc_cache_key_add_string(&key, source->names[i].expression);
  }
  tc_item item = new_item(TC_ITEM_MODULE, key, target, source->name);
  item.detail = source->headers ? tc_headers_digest(source->headers) : 0;
  return item;
}

// An application need not ship its headers. But where they are, they must be those that were used.
static const tc_item *find_module(const tc_cuda_source *source, const tc_target *target) {
  tc_item wanted = tc_module_item(source, target);
  const tc_pack *pack = source->supply.pack;
  if (wanted.detail) return tc_pack_find(pack, wanted.key, wanted.detail);
  const tc_item *last = NULL;
  for (const tc_item *item = NULL; (item = tc_pack_next(pack, wanted.key, item));) last = item;
  return last;
}

// A module's item has PTX too, and its code does not depend on shared memory.
static const tc_item *find_for_device(const tc_cuda_source *source, const tc_target *own,
                                      bool can_compile, bool *takes_cubin) {
  const tc_item *item = find_module(source, own);
  *takes_cubin = own->kind == TC_CUBIN;
  for (const tc_machine *machine = NULL;
       !item &&
       (machine = tc_packed_machine(source->supply.pack, own, UINT32_MAX, can_compile, machine));) {
    item = find_module(source, &machine->target);
    *takes_cubin = machine->target.kind == TC_CUBIN;
  }
  return item;
}

static tc_cuda_code *take_module(const tc_cuda_source *source, const tc_item *item,
                                 bool takes_cubin, base_error *error) {
  if (item->kind == TC_ITEM_REFUSAL) {
    if (source->name_refusal && *item->symbol) base_text_add(source->name_refusal, item->symbol);
    base_fail(error, BASE_COMPILE, "%s", (const char *)item->bytes);
    return NULL;
  }
  char *bytes = tc_pack_fetch(item, error);
  tc_cuda_code *code = bytes ? tc_nvrtc_unpack(bytes, item->size, source->name_count, error) : NULL;
  free(bytes);
  if (code && !takes_cubin) code->cubin_size = 0;
  return code;
}

tc_cuda_code *tc_obtain_code(const tc_cuda_source *source, const char *arch, base_error *error) {
  const tc_supply *supply = &source->supply;
  tc_target own;
  bool takes_cubin = false;
  bool has_pack = supply->pack && supply->pack->items.count && tc_target_parse(arch, &own, error);
  const tc_item *item = has_pack ? find_for_device(source, &own, true, &takes_cubin) : NULL;
  if (item) return take_module(source, item, takes_cubin, error);
  tc_cuda_code *code = NULL;
  if (supply->refusal)
    *error = *supply->refusal;
  else
    code = tc_nvrtc_compile(source, arch, error);
  if (supply->packer && (code || error->status == BASE_COMPILE))
    tc_packer_add_module(supply->packer, source, code != NULL);
  if (code || (!supply->refusal && error->status != BASE_UNAVAILABLE)) return code;
  item = has_pack ? find_for_device(source, &own, false, &takes_cubin) : NULL;
  if (item) return take_module(source, item, takes_cubin, error);
  tc_fail_unpacked(supply->pack, source->name_count ? "the CUDA C++ name" : "module",
                   source->name_count ? source->names[0].expression : source->name, error);
  return NULL;
}
