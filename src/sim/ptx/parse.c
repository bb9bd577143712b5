// Reads the directives of PTX: variables, functions, scopes and line information.
#include "sim/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_FRAME = 1 << 19, MAX_SHARED = 1 << 18, MAX_PARAMS = 1 << 15 };

typedef struct {
  sim_token name;
  sim_type type;
  uint64_t align, size;
} declaration;

// Reads what lies between a state space and a name. `size` is that of one element.
static declaration parse_type(sim_parser *p) {
  declaration d = {.size = 1};
  for (bool pointee = false; p->token.kind == SIM_TOKEN_DIRECTIVE;) {
    sim_type type = sim_find_type(p->token.text + 1, p->token.length - 1);
    if (type) {
      d.type = type;
      sim_next(p);
    } else if (sim_accept(p, ".align")) {
      uint64_t align = sim_expect_integer(p, 1 << 16);
      if (!pointee) d.align = align;
    } else if (sim_at(p, ".v2") || sim_at(p, ".v4")) {
      d.size = (uint64_t)(p->token.text[2] - '0');
      sim_next(p);
    } else if (sim_accept(p, ".attribute")) {
      sim_skip_past(p, ")");
    } else if (sim_accept(p, ".ptr")) {
      pointee = true;
      if (sim_at(p, ".global") || sim_at(p, ".shared") || sim_at(p, ".const")) sim_next(p);
    } else {
      sim_parse_fail(p, "the simulator lacks '%.*s'", sim_shown(&p->token), p->token.text);
    }
  }
  if (!d.type) sim_parse_fail(p, "a declaration needs a type");
  d.size *= (sim_type_bits(d.type) + 7) / 8;
  if (!d.align) d.align = d.size ? d.size : 1;
  return d;
}

static declaration parse_declarator(sim_parser *p, declaration d, uint64_t limit) {
  d.name = sim_expect_name(p);
  while (sim_accept(p, "[")) {
    uint64_t count = sim_at(p, "]") ? 0 : sim_expect_integer(p, UINT64_MAX);
    sim_expect(p, "]");
    if (count && d.size > limit / count)
      sim_parse_fail(p, "'%.*s' is larger than %llu bytes", sim_shown(&d.name), d.name.text,
                     (unsigned long long)limit);
    d.size = p->failed ? 0 : d.size * count;
  }
  return d;
}

static uint64_t parse_address_value(sim_parser *p) {
  bool generic = sim_accept(p, "generic");
  if (generic) sim_expect(p, "(");
  sim_token name = sim_expect_name(p);
  const sim_symbol *symbol = sim_lookup(p, name.text, name.length, false);
  if (!symbol) sim_parse_fail(p, "'%.*s' is not declared", sim_shown(&name), name.text);
  uint64_t address = symbol ? sim_symbol_address(p, symbol) : 0;
  if (generic) sim_expect(p, ")");
  return address + (sim_accept(p, "+") ? sim_parse_number(p, SIM_U64) : 0);
}

static uint64_t parse_initial_value(sim_parser *p, sim_type type) {
  if (p->token.kind == SIM_TOKEN_WORD) return parse_address_value(p);
  uint64_t value = sim_parse_number(p, type);
  if (!sim_accept(p, "(")) return value;
  uint64_t byte = parse_address_value(p) & value; // the number was a mask for one of its bytes
  sim_expect(p, ")");
  return value ? byte >> __builtin_ctzll(value) : 0;
}

static void parse_initializer(sim_parser *p, const declaration *d, char *bytes) {
  size_t size = (sim_type_bits(d->type) + 7) / 8, offset = 0, depth = 0;
  do {
    while (sim_accept(p, "{")) depth++;
    if (!depth || !sim_at(p, "}")) {
      uint64_t value = parse_initial_value(p, d->type);
      if (offset + size > d->size) sim_parse_fail(p, "too many initial values");
      if (!p->failed) memcpy(bytes + offset, &value, size);
      offset += size;
    }
    while (depth && sim_accept(p, "}")) depth--;
    if (depth) sim_expect(p, ",");
  } while (depth && !p->failed);
}

static void define_global(sim_parser *p, const declaration *d, sim_symbol symbol) {
  sim_machine *machine = p->module->machine;
  const char *name = base_arena_string(&p->module->arena, d->name.text, d->name.length);
  sim_region **region = name && !p->failed ? BASE_PUSH(p->module->globals) : NULL;
  if (!sim_allocated(p, region)) return;
  if (!sim_allocate(machine, d->size, &symbol.value, p->error)) {
    p->module->globals.count--;
    sim_parse_fail_memory(p);
    return;
  }
  sim_note_write(machine, symbol.value, d->size);
  *region = sim_region_at(machine, symbol.value);
  (*region)->name = name;
  sim_declare(p, symbol);
  if (sim_accept(p, "=")) parse_initializer(p, d, (*region)->bytes);
}

// An entry's own shared variables are numbered from the top, so that entries reuse the numbers.
static uint32_t number_shared(sim_parser *p, bool external) {
  if (external) return SIM_SHARED_DYNAMIC;
  bool in_entry = p->function && p->function->is_entry;
  uint32_t number =
      in_entry ? SIM_SHARED_END - ++p->entry_shared : SIM_SHARED_FIRST + p->shared_count++;
  if (p->entry_shared > p->most_entry_shared) p->most_entry_shared = p->entry_shared;
  if (p->shared_count + p->most_entry_shared > SIM_SHARED_END - SIM_SHARED_FIRST)
    sim_parse_fail(p, "the simulator takes at most %d shared variables",
                   SIM_SHARED_END - SIM_SHARED_FIRST);
  return number;
}

static uint32_t place(sim_parser *p, const declaration *d, uint32_t *top, uint32_t limit) {
  uint64_t offset = sim_align(*top, d->align);
  if (offset + d->size > limit) sim_parse_fail(p, "variables take more than %u bytes", limit);
  if (!p->failed) *top = (uint32_t)(offset + d->size);
  return (uint32_t)offset;
}

// A .param variable is in the frame's local memory, unless it is one of a kernel's own.
static sim_param declare_param(sim_parser *p, const declaration *d, bool of_kernel) {
  sim_function *function = p->function;
  uint32_t offset = of_kernel ? place(p, d, &function->info.param_bytes, MAX_PARAMS)
                              : place(p, d, &p->param_top, MAX_FRAME);
  if (p->param_top > function->frame_params) function->frame_params = p->param_top;
  sim_declare(p, (sim_symbol){SIM_SYMBOL_VARIABLE, d->name, offset, d->size,
                              .flags = of_kernel ? 0 : SIM_IN_FRAME,
                              .space = of_kernel ? SIM_PARAM : SIM_LOCAL});
  return (sim_param){offset, (uint32_t)d->size};
}

static void parse_variables(sim_parser *p, sim_space space, bool external) {
  declaration element = parse_type(p);
  do {
    declaration d = parse_declarator(p, element, space == SIM_SHARED ? MAX_SHARED : UINT32_MAX);
    sim_symbol symbol = {SIM_SYMBOL_VARIABLE, d.name, .size = d.size, .space = space};
    if (space == SIM_GLOBAL) {
      if (external) sim_parse_fail(p, "'%.*s' is not defined", sim_shown(&d.name), d.name.text);
      define_global(p, &d, symbol);
    } else if (space == SIM_PARAM) {
      declare_param(p, &d, false);
    } else {
      symbol.flags = space == SIM_LOCAL ? SIM_IN_FRAME | SIM_AFTER_PARAMS : 0;
      symbol.value = space == SIM_LOCAL ? place(p, &d, &p->function->frame_bytes, MAX_FRAME)
                                        : number_shared(p, external);
      sim_declare(p, symbol);
    }
  } while (sim_accept(p, ","));
  sim_expect(p, ";");
}

static bool parse_any_variables(sim_parser *p, bool external) {
  sim_space space = SIM_GENERIC;
  if (sim_at(p, ".global") || sim_at(p, ".const")) space = SIM_GLOBAL;
  if (sim_at(p, ".shared")) space = SIM_SHARED;
  if (p->function && sim_at(p, ".local")) space = SIM_LOCAL;
  if (p->function && sim_at(p, ".param")) space = SIM_PARAM;
  if (space == SIM_GENERIC) return false;
  sim_next(p);
  parse_variables(p, space, external);
  return true;
}

static void parse_registers(sim_parser *p) {
  declaration d = parse_type(p);
  if (d.size * 8 >= sim_type_bits(d.type) + 8)
    sim_parse_fail(p, "the simulator lacks vector registers");
  uint32_t flags = d.type == SIM_PRED ? SIM_MASK : d.size == 8 ? SIM_WIDE : 0;
  do {
    sim_symbol symbol = {SIM_SYMBOL_REGISTER, sim_expect_name(p), p->serial++, .flags = flags};
    if (sim_accept(p, "<")) {
      symbol.kind = SIM_SYMBOL_FAMILY;
      symbol.size = sim_expect_integer(p, UINT32_MAX);
      sim_expect(p, ">");
    }
    sim_declare(p, symbol);
  } while (sim_accept(p, ","));
  sim_expect(p, ";");
}

static uint64_t parse_position(sim_parser *p, sim_location *location) {
  uint64_t parts[3];
  for (int i = 0; i < 3; i++) parts[i] = sim_expect_integer(p, INT32_MAX);
  *location = (sim_location){(uint32_t)parts[0], (uint32_t)parts[1], 0};
  return sim_hash(parts, sizeof parts, 0);
}

static void parse_location(sim_parser *p) {
  sim_location location, caller;
  uint64_t key = parse_position(p, &location);
  if (sim_accept(p, ",")) {
    sim_skip_past(p, "inlined_at");
    location.parent = sim_map_get(&p->location_index, parse_position(p, &caller));
  }
  // Line 0 is code that the optimiser merged or moved. It is given the line before it.
  if (location.line || location.parent) {
    sim_location *item = BASE_PUSH(p->locations);
    if (!sim_allocated(p, item)) return;
    *item = location;
    p->location = p->locations.count;
  }
  sim_remember(p, &p->location_index, key, p->location);
}

static void parse_file(sim_parser *p) {
  uint64_t number = sim_expect_integer(p, INT32_MAX);
  if (p->token.kind != SIM_TOKEN_STRING) sim_parse_fail(p, "expected a file name");
  char *name = p->failed
                   ? NULL
                   : base_arena_string(&p->module->arena, p->token.text + 1, p->token.length - 2);
  if (!sim_allocated(p, name)) return;
  char *out = name;
  for (const char *at = name; *at; out++) {
    if (*at != '\\' || !at[1]) {
      *out = *at++;
    } else if (strspn(++at, "01234567") >= 3) {
      *out = (char)((at[0] & 3) << 6 | (at[1] & 7) << 3 | (at[2] & 7));
      at += 3;
    } else {
      *out = *at++;
    }
  }
  *out = '\0';
  const char **item = BASE_PUSH(p->file_names);
  if (!sim_allocated(p, item)) return;
  *item = name;
  sim_remember(p, &p->files, number, p->file_names.count);
  sim_next(p);
  while (sim_accept(p, ",")) sim_expect_integer(p, UINT64_MAX);
}

static bool parse_label(sim_parser *p) {
  sim_token name = p->token;
  if (name.kind != SIM_TOKEN_WORD) return false;
  sim_next(p);
  if (!sim_accept(p, ":")) {
    if (!p->failed) p->token = name;
    return false;
  }
  sim_symbol symbol = {SIM_SYMBOL_LABEL, name, .value = p->module->code.count};
  if (sim_at(p, ".branchtargets")) symbol.kind = SIM_SYMBOL_TARGETS;
  if (sim_at(p, ".branchtargets") || sim_at(p, ".callprototype") || sim_at(p, ".calltargets"))
    sim_skip_past(p, ";");
  sim_declare(p, symbol);
  return true;
}

// Reads up to the '}' of the scope that a function's parameters opened.
static void parse_body(sim_parser *p) {
  struct {
    uint32_t first_jump, param_top;
  } scopes[MAX_DEPTH] = {{0}};
  while (!p->failed && (p->depth > 1 || !sim_at(p, "}"))) {
    if (sim_accept(p, "{")) {
      scopes[p->depth].first_jump = p->jumps.count;
      scopes[p->depth].param_top = p->param_top;
      if (++p->depth == MAX_DEPTH) sim_parse_fail(p, "scopes nest too deeply");
    } else if (sim_accept(p, "}")) {
      p->param_top = scopes[p->depth - 1].param_top;
      sim_leave_scope(p, scopes[p->depth - 1].first_jump);
    } else if (sim_accept(p, ".loc")) {
      parse_location(p);
    } else if (sim_accept(p, ".reg")) {
      parse_registers(p);
    } else if (sim_accept(p, ".pragma")) {
      sim_skip_past(p, ";");
    } else if (!sim_accept(p, ";") && !parse_any_variables(p, false) && !parse_label(p)) {
      sim_parse_instruction(p);
    }
  }
}

static void parse_params(sim_parser *p, sim_params *params) {
  if (!sim_accept(p, "(") || sim_accept(p, ")")) return;
  do {
    sim_expect(p, ".param");
    declaration d = parse_declarator(p, parse_type(p), MAX_FRAME);
    sim_param *param = BASE_PUSH(*params);
    if (sim_allocated(p, param)) *param = declare_param(p, &d, p->function->is_entry);
  } while (sim_accept(p, ","));
  sim_expect(p, ")");
}

static void parse_tuning(sim_parser *p, sim_function *function) {
  while (p->token.kind == SIM_TOKEN_DIRECTIVE) {
    if (sim_accept(p, ".pragma")) {
      sim_skip_past(p, ";");
      continue;
    }
    bool threads = sim_at(p, ".maxntid") || sim_at(p, ".reqntid");
    bool cluster = sim_at(p, ".reqnctapercluster");
    uint32_t values[3] = {1, 1, 1};
    sim_next(p);
    for (int i = 0; i < 3 && p->token.kind == SIM_TOKEN_INTEGER; i++) {
      values[i] = (uint32_t)sim_expect_integer(p, 1024);
      sim_accept(p, ",");
    }
    if (threads) function->info.max_threads = values[0] * values[1] * values[2];
    if (cluster) memcpy(function->info.cluster, values, sizeof values);
  }
}

// The function of a name, made if it has not been declared. It is known outside the open scope.
static sim_function *find_function(sim_parser *p, const sim_token *name) {
  const sim_symbol *known = sim_lookup(p, name->text, name->length, false);
  if (known && known->kind == SIM_SYMBOL_FUNCTION) return p->module->functions.items[known->value];
  sim_function *function = base_arena_take(&p->module->arena, sizeof *function);
  const char *copy = base_arena_string(&p->module->arena, name->text, name->length);
  sim_function **item = function && copy ? BASE_PUSH(p->module->functions) : NULL;
  if (!sim_allocated(p, item)) return NULL;
  *function = (sim_function){p->module, {.name = copy}, .index = p->module->functions.count - 1};
  sim_declare(p, (sim_symbol){SIM_SYMBOL_FUNCTION, *name, .value = function->index});
  return *item = function;
}

static void parse_signature(sim_parser *p, sim_function *function) {
  sim_params params = {0};
  parse_params(p, &params);
  function->signature.results = params.count;
  sim_expect_name(p);
  parse_params(p, &params);
  sim_param *copy = base_arena_take(&p->module->arena, params.count * sizeof *copy);
  if (sim_allocated(p, copy) && params.count)
    memcpy(copy, params.items, params.count * sizeof *copy);
  function->info.params = function->signature.params = copy;
  function->signature.count = params.count;
  function->info.param_count = (int)params.count;
  free(params.items);
  parse_tuning(p, function);
}

static void parse_function(sim_parser *p, bool is_entry) {
  sim_token start = p->token;
  if (!is_entry && sim_at(p, "(")) sim_skip_past(p, ")");
  sim_token name = sim_expect_name(p);
  sim_function *function = p->failed ? NULL : find_function(p, &name), again = {0};
  if (!function || p->failed) return;
  bool defined = function->end;
  if (defined) function = &again;
  *function = (sim_function){
      p->module, {.name = function->info.name}, function->index, .is_entry = is_entry};
  p->token = start;
  p->function = function;
  p->depth = 1;
  p->register_count = p->location = p->param_top = p->entry_shared = p->carry = 0;
  sim_map_free(&p->registers);
  parse_signature(p, function);
  bool has_body = sim_accept(p, "{");
  if (has_body && defined)
    sim_parse_fail(p, "'%.*s' is defined twice", sim_shown(&name), name.text);
  if (has_body) {
    function->first = p->module->code.count;
    parse_body(p);
    sim_emit(p, (sim_instr){.op = is_entry ? SIM_OP_EXIT : SIM_OP_RETURN, .flags = SIM_UNCOUNTED});
    function->end = p->module->code.count;
  }
  sim_leave_scope(p, 0);
  if (p->jumps.count && !p->failed) {
    p->token = p->jumps.items[0].label;
    sim_parse_fail(p, "there is no label '%.*s'", sim_shown(&p->token), p->token.text);
  }
  if (has_body && !p->failed) sim_analyse(p);
  sim_expect(p, has_body ? "}" : ";");
  p->function = NULL;
}

void sim_parse_module(sim_parser *p) {
  sim_next(p);
  sim_expect(p, ".version");
  sim_parse_number(p, SIM_F64);
  while (p->token.kind != SIM_TOKEN_END) {
    bool external = sim_accept(p, ".extern");
    if (sim_at(p, ".visible") || sim_at(p, ".weak") || sim_at(p, ".common")) sim_next(p);
    if (sim_accept(p, ".target")) {
      do sim_expect_name(p);
      while (sim_accept(p, ","));
    } else if (sim_accept(p, ".address_size")) {
      sim_expect(p, "64");
    } else if (sim_accept(p, ".file")) {
      parse_file(p);
    } else if (sim_accept(p, ".section")) {
      sim_skip_past(p, "}");
    } else if (sim_accept(p, ".pragma")) {
      sim_skip_past(p, ";");
    } else if (sim_accept(p, ".entry")) {
      parse_function(p, true);
    } else if (sim_accept(p, ".func")) {
      parse_function(p, false);
    } else if (!parse_any_variables(p, external)) {
      sim_parse_fail(p, "unexpected '%.*s'", sim_shown(&p->token), p->token.text);
    }
  }
}
