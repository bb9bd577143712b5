// Asks the compiler how a kernel's structs are laid out, so that nothing about them is guessed.
//
// The source is compiled again with debugging information, and with a probe at its end: a struct
// that holds one of each parameter, or of what it points to. That makes the compiler describe every
// one in full, used or not, and an array beside each has its alignment as its length.
#include "toolchain/layout.h"

#include "toolchain/dwarf.h"
#include "toolchain/includes.h"
#include "toolchain/packed.h"
#include "toolchain/signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 1 << 15, MOST_ALIASES = 256 };

#define PROBE_KERNEL "moonwarp_layout"

// Every name in it has our prefix, as the source may have a macro of any other.
static const char probe[] =
    "\n\n"
    "template <class moonwarp_t, class = char[1]> struct moonwarp_box {};\n"
    "template <class moonwarp_t>\n"
    "struct moonwarp_box<moonwarp_t, char[sizeof(moonwarp_t) && !__is_abstract(moonwarp_t)]> {\n"
    "  moonwarp_t moonwarp_value;\n"
    "  char moonwarp_alignment[alignof(moonwarp_t)];\n"
    "};\n"
    "template <class moonwarp_t> struct moonwarp_target { moonwarp_box<moonwarp_t> moonwarp_0; };\n"
    "template <class moonwarp_t>\n"
    "struct moonwarp_target<moonwarp_t *> { moonwarp_box<moonwarp_t> moonwarp_0; };\n"
    "template <class moonwarp_t>\n"
    "struct moonwarp_target<moonwarp_t &> { moonwarp_box<moonwarp_t> moonwarp_0; };\n"
    "template <class...> struct moonwarp_list { char moonwarp_mark; };\n"
    "template <class moonwarp_t, class... moonwarp_ts>\n"
    "struct moonwarp_list<moonwarp_t, moonwarp_ts...> {\n"
    "  moonwarp_target<moonwarp_t> moonwarp_first;\n"
    "  moonwarp_list<moonwarp_ts...> moonwarp_rest;\n"
    "  char moonwarp_mark;\n"
    "};\n"
    "template <class... moonwarp_ts>\n"
    "__device__ moonwarp_list<moonwarp_ts...> *moonwarp_list_of(void (*)(moonwarp_ts...));\n"
    "extern \"C\" __global__ void " PROBE_KERNEL "(decltype(moonwarp_list_of(%s)) moonwarp_all) {\n"
    "  moonwarp_all->moonwarp_mark = 0;\n"
    "}\n";

static tc_cuda_code *compile_probe(const tc_cuda_source *source, const char *arch,
                                   const char *kernel, base_error *error) {
  base_text text = {0};
  base_text_add(&text, source->text);
  base_text_printf(&text, probe, kernel);
  const char **options = (const char **)calloc((size_t)source->option_count + 2, sizeof *options);
  tc_cuda_code *code = NULL;
  if (options && !text.failed) {
    tc_cuda_source probed = *source;
    probed.text = text.data;
    probed.options = options;
    probed.option_count = 0;
    // With -dopt there would be only lines. The macro is one that the source could test.
    for (int i = 0; i < source->option_count; i++)
      if (!tc_option_value(source, &i, "-dopt", "--dopt"))
        options[probed.option_count++] = source->options[i];
    bool is_debugged = false;
    for (int i = 0; i < probed.option_count; i++)
      is_debugged |= strcmp(options[i], "-G") == 0 || strcmp(options[i], "--device-debug") == 0;
    if (!is_debugged) {
      options[probed.option_count++] = "-G";
      options[probed.option_count++] = "-U__CUDACC_DEBUG__";
    }
    char virtual_arch[32];
    snprintf(virtual_arch, sizeof virtual_arch, "compute%s", arch + strcspn(arch, "_"));
    code = tc_obtain_code(&probed, virtual_arch, error);
  } else {
    base_fail_memory(error);
  }
  free((void *)options);
  base_text_free(&text);
  return code;
}

// What a missing entry stands for.
static const tc_entry nothing = {.name = "void"};

static const tc_entry *or_nothing(const tc_entry *entry) { return entry ? entry : &nothing; }

// An entry's type, past any typedefs and qualifiers. `is_const` may be NULL.
static const tc_entry *type_of(const tc_entry *entry, bool *is_const) {
  for (int n = 0; n < MOST_ALIASES; n++) {
    entry = or_nothing(entry->type);
    if (is_const && entry->tag == TC_TAG_CONST) *is_const = true;
    bool is_alias = entry->tag == TC_TAG_TYPEDEF || entry->tag == TC_TAG_CONST ||
                    entry->tag == TC_TAG_VOLATILE || entry->tag == TC_TAG_RESTRICT;
    if (!is_alias) return entry;
  }
  return &nothing;
}

static bool is_pointer(const tc_entry *type) {
  return type->tag == TC_TAG_POINTER || type->tag == TC_TAG_REFERENCE;
}

// How much of a type is wanted.
typedef enum { SIZE_ONLY, OWN_MEMBERS, EVERYTHING } detail;

typedef struct {
  tc_layout *layout;
  base_error *error;
  int depth;
} builder;

static bool describe(builder *b, uint32_t at, const tc_entry *type, detail wanted);

// Returns its place, or 0 after a failure.
static uint32_t add_node(builder *b) {
  if (b->layout->count == MOST_NODES)
    return base_fail(b->error, BASE_INVALID, "they have more than %d members", MOST_NODES);
  return BASE_PUSH(*b->layout) ? b->layout->count - 1 : base_fail_memory(b->error);
}

static tc_node *node_at(const builder *b, uint32_t at) { return &b->layout->items[at]; }

static bool describe_pointer(builder *b, uint32_t at, const tc_entry *type, detail wanted) {
  bool is_const = false;
  const tc_entry *target = type_of(type, &is_const), *element = target;
  for (int n = 0; n < TC_MAX_NESTING && element->tag == TC_TAG_ARRAY; n++)
    element = type_of(element, &is_const);
  abi_formal *formal = &node_at(b, at)->formal;
  char spelling[sizeof formal->spelling];
  snprintf(spelling, sizeof spelling, "%.50s%s*", is_pointer(element) ? "void*" : element->name,
           is_const ? " const" : "");
  *formal = tc_formal_of(spelling, (tc_slot){TC_SLOT_INTEGER, sizeof(uint64_t)});
  if (wanted != EVERYTHING || formal->typed) return true;
  uint32_t inner = add_node(b);
  node_at(b, at)->inner = inner;
  return inner && describe(b, inner, target, OWN_MEMBERS);
}

// An array has a range for each of its axes. This describes it from `range` on.
static bool describe_array(builder *b, uint32_t at, const tc_entry *type, const tc_entry *range,
                           detail wanted) {
  if (!range) return describe(b, at, type_of(type, NULL), wanted);
  if (b->depth == TC_MAX_NESTING) return describe(b, at, type, wanted); // which refuses it
  uint32_t inner = add_node(b);
  b->depth++;
  bool ok = inner && describe_array(b, inner, type, range->sibling, wanted);
  b->depth--;
  if (!ok) return false;
  tc_node *node = node_at(b, at);
  abi_formal element = node_at(b, inner)->formal;
  int stem = (int)strcspn(element.spelling, "[");
  node->kind = TC_ARRAY;
  node->inner = inner;
  node->length = (uint32_t)range->count;
  node->formal = (abi_formal){.kind = ABI_FORMAL_BYTES, .size = element.size * node->length};
  snprintf(node->formal.spelling, sizeof node->formal.spelling, "%.*s[%u]%.16s", stem,
           element.spelling, node->length, element.spelling + stem);
  return true;
}

// The compiler's front end makes each base class a member, whose name starts so.
static bool is_base_class(const tc_entry *member) { return strncmp(member->name, "__b_", 4) == 0; }

static void place_member(tc_node *node, const tc_entry *member) {
  snprintf(node->name, sizeof node->name, "%s", is_base_class(member) ? "" : member->name);
  node->offset = (uint32_t)member->offset;
  if (!member->bits) return;
  uint64_t first = 8 * (member->offset + member->size) - member->bit_offset - member->bits;
  node->offset = (uint32_t)(first / 8);
  node->first_bit = first % 8;
  node->bits = (uint32_t)member->bits;
}

static bool describe_members(builder *b, uint32_t at, const tc_entry *type, detail wanted) {
  uint32_t last = 0;
  for (const tc_entry *member = type->child; member; member = member->sibling) {
    bool is_data = member->tag == TC_TAG_MEMBER || member->tag == TC_TAG_INHERITANCE;
    bool is_padding = member->bits && !*member->name;
    if (!is_data || member->is_declaration || is_padding) continue;
    uint32_t made = add_node(b);
    if (!made || !describe(b, made, type_of(member, NULL), wanted)) return false;
    place_member(node_at(b, made), member);
    *(last ? &node_at(b, last)->next : &node_at(b, at)->inner) = made;
    last = made;
  }
  return true;
}

static bool describe_named(builder *b, uint32_t at, const tc_entry *type, detail wanted) {
  tc_node *node = node_at(b, at);
  bool is_integer = type->tag == TC_TAG_ENUMERATION;
  tc_slot slot = {is_integer ? TC_SLOT_INTEGER : TC_SLOT_ARRAY, (uint32_t)type->size};
  node->formal = tc_formal_of(*type->name ? type->name : "an unnamed type", slot);
  bool has_members =
      type->tag == TC_TAG_STRUCT || type->tag == TC_TAG_CLASS || type->tag == TC_TAG_UNION;
  // A half is a struct too, but stands for a number.
  if (!has_members || node->formal.kind != ABI_FORMAL_BYTES) return true;
  node->kind = type->tag == TC_TAG_UNION ? TC_UNION : TC_STRUCT;
  return wanted == SIZE_ONLY ||
         describe_members(b, at, type, wanted == EVERYTHING ? EVERYTHING : SIZE_ONLY);
}

static bool describe(builder *b, uint32_t at, const tc_entry *type, detail wanted) {
  if (b->depth == TC_MAX_NESTING)
    return base_fail(b->error, BASE_INVALID, "they nest more than %d deep", TC_MAX_NESTING);
  b->depth++;
  bool ok = is_pointer(type)            ? describe_pointer(b, at, type, wanted)
            : type->tag == TC_TAG_ARRAY ? describe_array(b, at, type, type->child, wanted)
                                        : describe_named(b, at, type, wanted);
  b->depth--;
  return ok;
}

// The type of a struct's nth member, or of a function's nth parameter. NVRTC 12.0 describes
// the types of members among them.
static const tc_entry *part_of(const tc_entry *whole, int n) {
  for (const tc_entry *part = whole->child; part; part = part->sibling) {
    bool is_part = part->tag == TC_TAG_MEMBER || part->tag == TC_TAG_PARAMETER;
    if (is_part && n-- == 0) return type_of(part, NULL);
  }
  return &nothing;
}

static const tc_entry *find_probe(const tc_dwarf *dwarf) {
  for (uint32_t i = 0; i < dwarf->entries.count; i++) {
    const tc_entry *entry = &dwarf->entries.items[i];
    if (entry->tag == TC_TAG_SUBPROGRAM && strcmp(entry->name, PROBE_KERNEL) == 0) return entry;
  }
  return &nothing;
}

static bool describe_parameters(builder *b, const tc_dwarf *dwarf, const abi_signature *signature) {
  for (int n = 0; n < signature->count; n++)
    if (!BASE_PUSH(*b->layout)) return base_fail_memory(b->error);
  const tc_entry *list = type_of(part_of(find_probe(dwarf), 0), NULL);
  for (int n = 0; n < signature->count; n++, list = part_of(list, 1)) {
    const abi_formal *formal = &signature->formals[n];
    const tc_entry *box = part_of(part_of(list, 0), 0);
    bool is_value = formal->kind == ABI_FORMAL_BYTES;
    if (!describe(b, (uint32_t)n, part_of(box, 0), is_value ? EVERYTHING : OWN_MEMBERS))
      return false;
    abi_formal *found = &node_at(b, (uint32_t)n)->formal;
    found->align = (uint32_t)or_nothing(part_of(box, 1)->child)->count;
    if (box == &nothing || (is_value && found->size != formal->size))
      return base_fail(b->error, BASE_UNAVAILABLE,
                       "NVRTC's debugging information does not describe %s", formal->spelling);
  }
  return true;
}

bool tc_layout_read(const tc_cuda_source *source, const char *arch, const char *kernel,
                    const abi_signature *signature, tc_layout *layout, base_error *error) {
  tc_cuda_code *code = compile_probe(source, arch, kernel, error);
  tc_dwarf dwarf = {0};
  bool ok = code && tc_dwarf_read(code->ptx, &dwarf, error) &&
            describe_parameters(&(builder){.layout = layout, .error = error}, &dwarf, signature);
  tc_dwarf_free(&dwarf);
  free(code);
  return ok;
}
