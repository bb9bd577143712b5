// Reads the top level of PTX, and traces addresses through its functions.
#include "toolchain/outline.h"

#include <stdlib.h>
#include <string.h>

#define EACH_TOKEN(t, stretch)                                                                     \
  for (tc_token t = tc_next((tc_token){(stretch).start, 0});                                       \
       (t).length && (t).text < (stretch).end; (t) = tc_next(t))

bool tc_mentions(tc_stretch stretch, tc_token name) {
  size_t size = (size_t)(stretch.end - stretch.start);
  if (!memmem(stretch.start, size, name.text, (size_t)name.length)) return false;
  EACH_TOKEN(t, stretch) {
    if (tc_same(t, name)) return true;
  }
  return false;
}

tc_variable *tc_outline_variable(const tc_outline *outline, tc_token name) {
  for (uint32_t i = 0; tc_is_name(name) && i < outline->variables.count; i++)
    if (tc_same(outline->variables.items[i].name, name)) return &outline->variables.items[i];
  return NULL;
}

static bool is_function(const tc_outline *outline, tc_token name) {
  for (uint32_t i = 0; tc_is_name(name) && i < outline->functions.count; i++)
    if (tc_same(outline->functions.items[i].name, name)) return true;
  return false;
}

static tc_token next_name(tc_token t) {
  do t = tc_next_outer(t);
  while (t.length && !tc_is_name(t));
  return t;
}

// Each of these two is given the word that says what is declared, and returns the last token.
static tc_token read_variable(tc_token space, const char *start, tc_variable *v) {
  tc_token t = v->name = next_name(space);
  while (t.length && !tc_is(t, "=") && !tc_is(t, ";")) t = tc_next(t);
  v->initializer.start = t.text;
  while (t.length && !tc_is(t, ";")) t = tc_next(t);
  v->initializer.end = t.text;
  v->whole = (tc_stretch){start, t.text + t.length};
  v->is_constant = tc_is(space, ".const");
  v->is_compilers = tc_starts(v->name, "$") || tc_starts(v->name, "__cudart_") ||
                    tc_starts(v->name, "__unnamed_");
  return t;
}

static tc_token read_function(tc_token kind, tc_function *f) {
  tc_token t = f->name = next_name(kind);
  // A kernel's header may hold a .pragma, whose semicolon follows its string.
  while (t.length && !tc_is(tc_next(t), "{") && !(tc_is(tc_next(t), ";") && *t.text != '"'))
    t = tc_next_outer(t);
  tc_token open = tc_next(t), last = tc_next_outer(t);
  f->body = (tc_stretch){tc_is(open, "{") ? open.text + 1 : last.text, last.text};
  return last;
}

// A name is declared before an initializer uses it, so one pass in order finds the chains.
static void note_uses(tc_outline *outline) {
  for (uint32_t i = 0; i < outline->variables.count; i++) {
    tc_variable *v = &outline->variables.items[i];
    EACH_TOKEN(t, v->initializer) {
      tc_variable *other = tc_outline_variable(outline, t);
      if (other) other->is_used = true;
      v->holds_function |= other ? other->holds_function : is_function(outline, t);
    }
    for (uint32_t n = 0; !v->is_used && n < outline->functions.count; n++)
      v->is_used = tc_mentions(outline->functions.items[n].body, v->name);
  }
}

bool tc_outline_read(tc_outline *outline, const char *ptx) {
  *outline = (tc_outline){.ptx = ptx};
  tc_token previous = {ptx, 0};
  for (tc_token t = tc_next(previous); t.length > 0; previous = t, t = tc_next_outer(t)) {
    if (tc_is(t, ".entry") || tc_is(t, ".func")) {
      tc_function *f = BASE_PUSH(outline->functions);
      if (!f) return false;
      t = read_function(t, f);
    } else if ((tc_is(t, ".global") || tc_is(t, ".const")) && !tc_is(previous, ".extern")) {
      bool has_linkage =
          tc_is(previous, ".visible") || tc_is(previous, ".weak") || tc_is(previous, ".common");
      tc_variable *v = BASE_PUSH(outline->variables);
      if (!v) return false;
      t = read_variable(t, has_linkage ? previous.text : t.text, v);
    }
  }
  note_uses(outline);
  return true;
}

void tc_outline_free(tc_outline *outline) {
  free(outline->variables.items);
  free(outline->functions.items);
  *outline = (tc_outline){0};
}

// Returns whether it marked anything new.
static bool reach_from(tc_outline *outline, tc_stretch text) {
  bool grew = false;
  for (uint32_t i = 0; i < outline->functions.count; i++) {
    tc_function *f = &outline->functions.items[i];
    if (!f->is_reached && tc_mentions(text, f->name)) grew = f->is_reached = true;
  }
  for (uint32_t i = 0; i < outline->variables.count; i++) {
    tc_variable *v = &outline->variables.items[i];
    if (v->is_used && !v->is_reached && tc_mentions(text, v->name)) grew = v->is_reached = true;
  }
  return grew;
}

void tc_outline_reach(tc_outline *outline, tc_token kernel) {
  for (bool grew = reach_from(outline, (tc_stretch){kernel.text, kernel.text + kernel.length});
       grew;) {
    grew = false;
    for (uint32_t i = 0; i < outline->functions.count; i++)
      if (outline->functions.items[i].is_reached)
        grew |= reach_from(outline, outline->functions.items[i].body);
    for (uint32_t i = 0; i < outline->variables.count; i++)
      if (outline->variables.items[i].is_reached)
        grew |= reach_from(outline, outline->variables.items[i].initializer);
  }
}

typedef struct {
  tc_token opcode;
  tc_stretch rest; // its suffixes and operands
} instruction;

// Moves to the instruction after `*in`, past directives, labels and guards. False if there is none.
static bool next_instruction(tc_stretch body, instruction *in) {
  tc_token t = tc_next((tc_token){in->rest.end ? in->rest.end : body.start, 0});
  for (; t.length && t.text < body.end; t = tc_next(t)) {
    if (*t.text == '.') {
      t.length = (int)strcspn(t.text, ";\n");
    } else if (tc_is(t, "@")) {
      t = next_name(t);
    } else if (tc_is_name(t) && !tc_is(tc_next(t), ":")) {
      const char *rest = t.text + t.length;
      *in = (instruction){t, {rest, rest + strcspn(rest, ";")}};
      return true;
    }
  }
  return false;
}

bool tc_outline_has_function_pointers(const tc_outline *outline) {
  for (uint32_t i = 0; i < outline->functions.count; i++) {
    const tc_function *f = &outline->functions.items[i];
    for (instruction in = {0}; f->is_reached && next_instruction(f->body, &in);) {
      bool is_call = tc_is(in.opcode, "call"), names_function = false;
      if (!is_call && !tc_is(in.opcode, "mov")) continue;
      EACH_TOKEN(t, in.rest) names_function |= *t.text != '%' && is_function(outline, t);
      if (is_call != names_function) return true;
    }
  }
  return false;
}

// A trace marks each register that is computed from a marked one, starting from the variable's own
// name, and goes over the function again until it marks no more:
//   mov.u64 %rd1, table;   add.s64 %rd2, %rd1, %rd9;   ld.global.u64 %rd3, [%rd2];
// marks %rd1 and %rd2, and %rd3 too if it is looking for calls.
typedef struct {
  BASE_ARRAY(tc_token) marked;
  tc_use sought;
  bool found;
} trace;

static bool is_marked(const trace *tr, tc_token t) {
  for (uint32_t i = 0; tc_is_name(t) && i < tr->marked.count; i++)
    if (tc_same(tr->marked.items[i], t)) return true;
  return false;
}

static bool computes_address(tc_token opcode) {
  static const char *const opcodes[] = {"mov", "add", "sub", "mad", "cvta", "selp"};
  for (size_t i = 0; i < sizeof opcodes / sizeof *opcodes; i++)
    if (tc_is(opcode, opcodes[i])) return true;
  return false;
}

static void follow(trace *tr, instruction in) {
  bool has_marked = false, is_wide = false, is_load = tc_is(in.opcode, "ld");
  EACH_TOKEN(t, in.rest) {
    has_marked |= is_marked(tr, t);
    is_wide |= tc_is(t, ".u64") || tc_is(t, ".b64");
  }
  if (!has_marked) return;
  bool computes = computes_address(in.opcode), reads = is_load || tc_is(in.opcode, "setp");
  switch (tr->sought) {
  case TC_WRITE: tr->found |= !computes && !reads; break;
  case TC_POINTER: tr->found |= tc_is(in.opcode, "cvta"); break;
  case TC_CALL: tr->found |= tc_is(in.opcode, "call"); break;
  }
  bool loads_address = is_load && is_wide && tr->sought == TC_CALL;
  if (!computes && !loads_address) return;
  tc_stretch results = {in.rest.start, in.rest.start + strcspn(in.rest.start, is_load ? "[" : ",")};
  EACH_TOKEN(t, results) {
    if (tc_is_name(t) && !is_marked(tr, t) && !BASE_APPEND(tr->marked, t)) tr->found = true;
  }
}

bool tc_outline_has_use(const tc_outline *outline, tc_token variable, tc_use use) {
  trace tr = {.sought = use};
  for (uint32_t i = 0; use == TC_POINTER && i < outline->variables.count; i++)
    tr.found |= tc_mentions(outline->variables.items[i].initializer, variable);
  for (uint32_t i = 0; !tr.found && i < outline->functions.count; i++) {
    tc_stretch body = outline->functions.items[i].body;
    if (!tc_mentions(body, variable)) continue;
    tr.marked.count = 0;
    tr.found = !BASE_APPEND(tr.marked, variable);
    for (uint32_t before = 0; !tr.found && before < tr.marked.count;) {
      before = tr.marked.count;
      for (instruction in = {0}; next_instruction(body, &in);) follow(&tr, in);
    }
  }
  free(tr.marked.items);
  return tr.found;
}
