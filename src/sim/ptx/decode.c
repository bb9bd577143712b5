// Decodes one PTX instruction with its operands.
#include "sim/ptx/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  sim_parser *p;
  sim_instr in;
  sim_token lacking; // what the simulator lacks to run it, if anything
} decoder;

// A register whose value is `fixed` has no row in sim_special.
static const struct {
  const char *name;
  sim_special special;
  bool is_fixed;
  uint32_t fixed;
} specials[] = {
    {"%tid", .special = SIM_TID},
    {"%ntid", .special = SIM_NTID},
    {"%ctaid", .special = SIM_CTAID},
    {"%nctaid", .special = SIM_NCTAID},
    {"%clusterid", .special = SIM_CLUSTERID},
    {"%nclusterid", .special = SIM_NCLUSTERID},
    {"%cluster_ctaid", .special = SIM_CLUSTER_CTAID},
    {"%cluster_nctaid", .special = SIM_CLUSTER_NCTAID},
    {"%laneid", .special = SIM_LANEID},
    {"%warpid", .special = SIM_WARPID},
    {"%smid", .special = SIM_SMID},
    {"%cluster_ctarank", .special = SIM_CLUSTER_CTARANK},
    {"%cluster_nctarank", .special = SIM_CLUSTER_NCTARANK},
    {"%is_explicit_cluster", .special = SIM_IS_EXPLICIT_CLUSTER},
    {"%lanemask_eq", .special = SIM_LANEMASK_EQ},
    {"%lanemask_le", .special = SIM_LANEMASK_LE},
    {"%lanemask_lt", .special = SIM_LANEMASK_LT},
    {"%lanemask_ge", .special = SIM_LANEMASK_GE},
    {"%lanemask_gt", .special = SIM_LANEMASK_GT},
    {"%clock", .special = SIM_CLOCK},
    {"%clock64", .special = SIM_CLOCK},
    {"%globaltimer", .special = SIM_CLOCK},
    {"%globaltimer_lo", .special = SIM_CLOCK},
    {"%envreg1", .special = SIM_WORKSPACE_HIGH},
    {"%envreg2", .special = SIM_WORKSPACE_LOW},
    {"%dynamic_smem_size", .special = SIM_DYNAMIC_SMEM_SIZE},
    {"%total_smem_size", .special = SIM_TOTAL_SMEM_SIZE},
    {"WARP_SZ", .is_fixed = true, .fixed = SIM_LANES},
    {"%nwarpid", .is_fixed = true, .fixed = 64},
    {"%nsmid", .is_fixed = true, .fixed = SIM_MULTIPROCESSORS},
    {"%reserved_smem_offset_1", .is_fixed = true,
     .fixed = SIM_SHARED_RESERVED << SIM_SHARED_SHIFT | SIM_SHARED_START},
};

void sim_emit(sim_parser *p, sim_instr in) {
  if (p->failed) return;
  in.line = p->location;
  if (!in.line) { // without line information, the PTX is the source
    sim_location *own = BASE_PUSH(p->locations);
    if (!sim_allocated(p, own)) return;
    *own = (sim_location){UINT32_MAX, (uint32_t)p->token.line, 0};
    in.line = p->locations.count;
  }
  sim_instr *item = BASE_PUSH(p->module->code);
  if (sim_allocated(p, item)) *item = in;
}

// Emits an instruction that puts an operand's value in a new register.
static sim_operand materialise(decoder *d, sim_instr in, sim_type type) {
  in.flags |= SIM_UNCOUNTED;
  in.dests = 1;
  in.d[0] = sim_new_register(d->p, type);
  sim_emit(d->p, in);
  return in.d[0];
}

static sim_operand special_register(decoder *d, const sim_token *name, sim_type type) {
  const char *dot = memchr(name->text, '.', name->length);
  size_t stem = dot ? (size_t)(dot - name->text) : name->length;
  unsigned axis = dot && stem + 2 == name->length ? (unsigned)(dot[1] - 'x') : 3;
  for (size_t i = 0; i < sizeof specials / sizeof specials[0]; i++) {
    if (strlen(specials[i].name) != stem || memcmp(specials[i].name, name->text, stem) != 0)
      continue;
    if (specials[i].is_fixed) return sim_constant(d->p, type, specials[i].fixed);
    if (specials[i].special < SIM_LANEID ? axis > 2 : dot != NULL) break;
    sim_instr in = {.op = SIM_OP_SPECIAL, .mode = specials[i].special, .offset = axis % 3};
    return materialise(d, in, type);
  }
  static const char *const others[] = {"%pm",    "%envreg", "%gridid", "%clock_hi",
                                       "%globa", "%reserv", "%aggr_",  "%current_"};
  for (size_t i = 0; i < sizeof others / sizeof others[0]; i++)
    if (stem >= strlen(others[i]) && !memcmp(others[i], name->text, strlen(others[i])))
      d->lacking = *name;
  if (!d->lacking.length)
    sim_parse_fail(d->p, "'%.*s' is not declared", sim_shown(name), name->text);
  return 0;
}

static uint64_t parse_offset(sim_parser *p) {
  return sim_accept(p, "+") || sim_at(p, "-") ? sim_parse_number(p, SIM_S64) : 0;
}

static sim_operand checked(decoder *d, sim_operand operand, sim_type type) {
  if (operand && !(operand & SIM_MASK) == (type == SIM_PRED))
    sim_parse_fail(d->p, type == SIM_PRED ? "expected a predicate" : "unexpected predicate");
  return operand;
}

static sim_operand parse_source(decoder *d, sim_type type) {
  sim_parser *p = d->p;
  uint32_t negated = type == SIM_PRED && sim_accept(p, "!") ? SIM_NEGATED : 0;
  if (p->token.kind != SIM_TOKEN_WORD)
    return sim_constant(p, type, sim_parse_number(p, type)) | negated;
  sim_token name = sim_expect_name(p);
  sim_operand operand = sim_find_register(p, &name);
  if (operand) return checked(d, operand, type) | negated;
  const sim_symbol *symbol = sim_lookup(p, name.text, name.length, false);
  if (!symbol) return special_register(d, &name, type) | negated;
  uint64_t address = sim_symbol_address(p, symbol) + parse_offset(p);
  if (!(symbol->flags & SIM_IN_FRAME)) return sim_constant(p, type, address);
  sim_instr in = {.op = SIM_OP_FRAME_ADDRESS, .flags = symbol->flags, .offset = address};
  return materialise(d, in, type);
}

static void add_source(decoder *d, sim_type type) {
  sim_operand operand = parse_source(d, type);
  d->in.s[d->in.sources++] = operand;
}

static void add_result(decoder *d, sim_type type) {
  sim_token name = sim_expect_name(d->p);
  bool sink = name.length == 1 && *name.text == '_';
  sim_operand operand = sink ? sim_new_register(d->p, type) : sim_find_register(d->p, &name);
  if (!operand) sim_parse_fail(d->p, "'%.*s' is not a register", sim_shown(&name), name.text);
  d->in.d[d->in.dests++] = checked(d, operand, type);
}

// Reads one operand or up to four in braces, and returns how many.
static unsigned add_list(decoder *d, sim_type type, void (*add)(decoder *, sim_type)) {
  bool braces = sim_accept(d->p, "{");
  unsigned count = 0;
  do add(d, type);
  while (++count < 4 && braces && sim_accept(d->p, ","));
  if (braces) sim_expect(d->p, "}");
  return count;
}

static sim_operand carry_flag(sim_parser *p) {
  if (!p->carry) p->carry = sim_new_register(p, SIM_PRED);
  return p->carry;
}

static sim_type type_for(const sim_instr *in, char letter) {
  if (letter == 'p') return SIM_PRED;
  if (letter == 'u') return SIM_U32;
  if (letter == 'f') return in->from;
  if (letter == 'w' && in->mode == SIM_WIDEN) return SIM_U64;
  return in->type ? in->type : SIM_U64;
}

static void parse_operands(decoder *d, const char *form) {
  sim_parser *p = d->p;
  sim_instr *in = &d->in;
  for (; *form != '='; form++) {
    if (*form == 'k') {
      if (in->flags & SIM_CARRY) in->d[in->dests++] = carry_flag(p);
    } else if (*form != '?') {
      add_result(d, type_for(in, *form));
    } else if (!sim_accept(p, "|")) {
      form++;
    }
  }
  while (*++form) {
    if (*form == '?') {
      if (!sim_at(p, ",")) break;
    } else if (*form == 'c') {
      in->s[in->sources++] = carry_flag(p);
    } else {
      if (in->dests || in->sources) sim_expect(p, ",");
      add_source(d, type_for(in, *form));
    }
  }
}

static void parse_move(decoder *d) {
  unsigned results = add_list(d, d->in.type, add_result);
  sim_expect(d->p, ",");
  unsigned sources = add_list(d, d->in.type, add_source);
  if (results == 3 || sources == 3 || (results > 1 && sources > 1))
    sim_parse_fail(d->p, "a mov packs or unpacks two or four values");
  if (results > 1) d->in.scalar = sim_unpack;
  if (sources > 1) d->in.scalar = sim_pack, d->in.flow = SIM_MOVES_ALL;
}

// The address becomes s[0], which is a constant 0 if the offset says it all.
static void parse_address(decoder *d) {
  sim_parser *p = d->p;
  sim_instr *in = &d->in;
  sim_expect(p, "[");
  sim_token name = p->token;
  const sim_symbol *symbol = NULL;
  if (name.kind == SIM_TOKEN_WORD && !sim_find_register(p, &name))
    symbol = sim_lookup(p, name.text, name.length, false);
  if (symbol) {
    sim_next(p);
    in->offset = sim_symbol_address(p, symbol);
    in->flags |= symbol->flags;
    in->space = (uint8_t)symbol->space;
    in->s[in->sources++] = sim_constant(p, SIM_U64, 0);
  } else {
    add_source(d, SIM_U64);
    if (in->space == SIM_PARAM && !p->function->is_entry) in->space = SIM_LOCAL;
  }
  in->offset += parse_offset(p);
  sim_expect(p, "]");
}

static void parse_access(decoder *d, const char *name) {
  sim_parser *p = d->p;
  sim_instr *in = &d->in;
  unsigned count = 1, size = sim_type_bits(in->type) / 8;
  if (in->op != SIM_OP_STORE && strcmp(name, "red") != 0) {
    count = add_list(d, in->type, add_result);
    sim_expect(p, ",");
  }
  parse_address(d);
  if (in->op != SIM_OP_LOAD) {
    sim_expect(p, ",");
    unsigned values = add_list(d, in->type, add_source);
    if (values > count) count = values;
  }
  if (count != sim_elements(in)) sim_parse_fail(p, "expected %u values", sim_elements(in));
  if (p->failed) return;
  if (in->mode == SIM_CAS) {
    sim_expect(p, ",");
    add_source(d, in->type);
  }
  if (in->op == SIM_OP_ATOMIC) in->flags |= SIM_STRONG | (in->dests ? 0 : SIM_UNUSED);
  uint32_t bytes = p->function->info.param_bytes;
  if (in->op == SIM_OP_LOAD && in->space == SIM_PARAM && in->s[0] == sim_constant(p, SIM_U64, 0) &&
      in->offset < bytes && in->offset + (uint64_t)count * size <= bytes)
    in->op = SIM_OP_PARAM;
}

static void emit_jump(sim_parser *p, sim_instr in) {
  sim_token label = sim_expect_name(p);
  struct sim_jump *jump = BASE_PUSH(p->jumps);
  if (sim_allocated(p, jump)) *jump = (struct sim_jump){label, p->module->code.count};
  sim_emit(p, in);
}

// An indexed branch becomes a test and a branch for each target, and a trap after them.
static void parse_indexed_branch(decoder *d) {
  sim_parser *p = d->p;
  sim_instr test = {.sources = 2, .s = {parse_source(d, SIM_U32)}};
  sim_read_opcode("setp.eq.and.u32", strlen("setp.eq.and.u32"), &test);
  test.s[test.sources++] = d->in.guard ? d->in.guard : sim_constant(p, SIM_PRED, 1);
  sim_expect(p, ",");
  sim_token name = sim_expect_name(p), resume = p->token;
  const sim_symbol *list = sim_lookup(p, name.text, name.length, false);
  if (!list || list->kind != SIM_SYMBOL_TARGETS) sim_parse_fail(p, "expected a list of targets");
  if (!list || p->failed) return;
  p->token = list->name;
  sim_skip_past(p, ".branchtargets");
  uint64_t index = 0;
  do {
    test.s[1] = sim_constant(p, SIM_U32, index++);
    sim_operand taken = materialise(d, test, SIM_PRED);
    emit_jump(p, (sim_instr){.op = SIM_OP_BRANCH, .flags = SIM_UNCOUNTED, .guard = taken});
  } while (sim_accept(p, ","));
  if (!p->failed) p->token = resume;
  d->in = (sim_instr){.op = SIM_OP_TRAP, .guard = d->in.guard};
}

static void parse_call_list(decoder *d, sim_params *params) {
  sim_parser *p = d->p;
  if (sim_accept(p, ")")) return;
  do {
    sim_token name = sim_expect_name(p);
    const sim_symbol *symbol = sim_lookup(p, name.text, name.length, false);
    if (!symbol || symbol->kind != SIM_SYMBOL_VARIABLE || symbol->flags != SIM_IN_FRAME) {
      sim_parse_fail(p, "'%.*s' is not a .param variable", sim_shown(&name), name.text);
      return;
    }
    sim_param *param = BASE_PUSH(*params);
    if (sim_allocated(p, param))
      *param = (sim_param){(uint32_t)symbol->value, (uint32_t)symbol->size};
  } while (sim_accept(p, ","));
  sim_expect(p, ")");
}

// The callee's address is s[0]. For a direct call `target` is its index plus 1.
static void parse_call(decoder *d) {
  sim_parser *p = d->p;
  sim_params params = {0};
  if (sim_accept(p, "(")) {
    parse_call_list(d, &params);
    sim_expect(p, ",");
  }
  uint32_t results = params.count;
  const sim_symbol *callee = sim_lookup(p, p->token.text, p->token.length, false);
  if (callee && callee->kind == SIM_SYMBOL_FUNCTION) d->in.target = (uint32_t)callee->value + 1;
  add_source(d, SIM_U64);
  while (sim_accept(p, ",")) {
    if (sim_accept(p, "("))
      parse_call_list(d, &params);
    else
      sim_expect_name(p); // a prototype
  }
  size_t bytes = params.count * sizeof(sim_param);
  sim_signature *call = base_arena_take(&p->module->arena, sizeof *call + bytes);
  if (sim_allocated(p, call)) {
    *call = (sim_signature){(sim_param *)(call + 1), results, params.count};
    if (bytes) memcpy(call->params, params.items, bytes);
  }
  d->in.call = call;
  free(params.items);
}

// The sources of a block's barrier are its number, its count of threads or 0, and any predicate.
static void parse_barrier(decoder *d, const char *name) {
  sim_parser *p = d->p;
  sim_instr *in = &d->in;
  if (!strcmp(name, "bar")) in->flags |= SIM_ALIGNED;
  if (in->flags & (SIM_WARP | SIM_CLUSTER)) {
    in->op = in->flags & SIM_WARP ? SIM_OP_SYNC_WARP : SIM_OP_CLUSTER_BARRIER;
    if (in->flags & SIM_WARP) add_source(d, SIM_U32);
    return;
  }
  bool reduces = in->flags & SIM_REDUCE;
  parse_operands(d, reduces ? "t=u" : "=u");
  in->s[in->sources++] = sim_constant(p, SIM_U32, 0);
  if (!reduces && !sim_at(p, ",")) return;
  sim_expect(p, ",");
  if (!reduces || !(sim_at(p, "!") || sim_find_register(p, &p->token) & SIM_MASK)) {
    in->s[1] = parse_source(d, SIM_U32);
    if (reduces) sim_expect(p, ",");
  }
  if (reduces) add_source(d, SIM_PRED);
}

static void parse_arithmetic(decoder *d, const sim_opcode *row) {
  sim_parser *p = d->p;
  sim_instr *in = &d->in;
  uint32_t before = p->module->code.count;
  bool is_move = !strcmp(row->name, "mov");
  if (is_move)
    parse_move(d);
  else
    parse_operands(d, row->operands);
  if (p->failed) return;
  if (!strcmp(row->name, "cvt") && !sim_is_float(in->type) && !sim_is_float(in->from)) {
    in->scalar = sim_convert_integer;
    in->flow = in->flags & SIM_SAT ? SIM_SMEARS : SIM_MOVES_1;
  }
  in->vector = sim_find_vector(row->name, in);
  if (in->vector) in->op = SIM_OP_VECTOR;
  if (in->flow == SIM_MOVES_1 && in->dests == 1 && in->sources == 1 &&
      (is_move || sim_type_bits(in->type) <= sim_type_bits(in->from)))
    in->flags |= SIM_COPIES;
  if (is_move && in->dests == 1 && in->sources == 1 && p->module->code.count > before) {
    sim_instr source = p->module->code.items[--p->module->code.count]; // write straight to ours
    source.flags &= ~(uint32_t)SIM_UNCOUNTED;
    source.guard = in->guard;
    source.d[0] = in->d[0];
    *in = source;
  }
}

// Some opcodes mean nothing without a word that chooses the operation.
static bool is_complete(const sim_opcode *row, const sim_instr *in) {
  if (in->op == SIM_OP_ATOMIC && sim_elements(in) > 1 && in->mode == SIM_CAS) return false;
  if (in->op > SIM_OP_SYNC_WARP && !(in->flags & SIM_SYNC)) return false; // from before sm_70
  if (in->op == SIM_OP_ATOMIC || in->op > SIM_OP_SYNC_WARP || in->flags & SIM_REDUCE)
    return in->mode != SIM_NO_MODE;
  return in->mode || (strncmp(row->name, "set", 3) != 0 && strcmp(row->name, "shf") != 0);
}

void sim_parse_instruction(sim_parser *p) {
  decoder d = {.p = p};
  sim_operand guard = sim_accept(p, "@") ? parse_source(&d, SIM_PRED) : 0;
  bool indexed = sim_at(p, "brx.idx") || sim_at(p, "brx.idx.uni");
  sim_token opcode = sim_expect_name(p);
  if (p->failed) return;
  const sim_opcode *row = sim_read_opcode(opcode.text, opcode.length, &d.in);
  d.in.guard = guard;
  if (indexed) {
    parse_indexed_branch(&d);
  } else if (!row || !is_complete(row, &d.in) || row->op == SIM_OP_NOTHING) {
    if (!row || row->op != SIM_OP_NOTHING) d.lacking = opcode;
    while (p->token.kind != SIM_TOKEN_END && !sim_at(p, ";")) sim_next(p);
  } else if (row->op == SIM_OP_BRANCH) {
    emit_jump(p, d.in);
    sim_expect(p, ";");
    return;
  } else if (row->op == SIM_OP_SCALAR) {
    parse_arithmetic(&d, row);
  } else if (row->operands) {
    parse_operands(&d, row->operands);
    if (row->op == SIM_OP_SPECIAL) d.in.mode = SIM_ACTIVE_MASK;
    if (row->op == SIM_OP_RETURN && p->function->is_entry) d.in.op = SIM_OP_EXIT;
  } else if (row->op == SIM_OP_CALL) {
    parse_call(&d);
  } else if (row->op == SIM_OP_BARRIER) {
    parse_barrier(&d, row->name);
  } else {
    parse_access(&d, row->name);
  }
  if (d.lacking.length) {
    char *text =
        base_arena_string(&p->module->arena, d.lacking.text, (size_t)sim_shown(&d.lacking));
    sim_allocated(p, text);
    d.in = (sim_instr){.op = SIM_OP_MISSING, .guard = guard, .missing = text};
  }
  sim_emit(p, d.in);
  sim_expect(p, ";");
}
