// Rewrites PTX so that variables stand at given addresses.
//
// A linked variable's declaration is dropped, and each function that uses it starts by declaring a
// register of the same name. No instruction then has to change, since [store+4] and
// `mov.u64 %rd1, store` mean the same of a register that holds the address:
//   .reg .b64 store; mov.u64 store, 0x7f0000001000;
#include "toolchain/link.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const tc_outline *outline;
  const tc_binding *bindings;
  base_text *out;
  const char *copied; // how much of the PTX has been dealt with
} linker;

static void copy_to(linker *l, const char *end) {
  base_text_add_bytes(l->out, l->copied, (size_t)(end - l->copied));
  l->copied = end;
}

// Copies text that is outside all functions, with a number for each `generic(store)+4` or `store`.
static void copy_with_addresses(linker *l, const char *end) {
  for (tc_token t = tc_next((tc_token){l->copied, 0}); t.length && t.text < end; t = tc_next(t)) {
    bool is_wrapped = tc_is(t, "generic") && tc_is(tc_next(t), "(");
    tc_token name = is_wrapped ? tc_next(tc_next(t)) : t;
    const tc_variable *v = tc_outline_variable(l->outline, name);
    const tc_binding *binding = v ? &l->bindings[v - l->outline->variables.items] : NULL;
    if (!binding || binding->kind != TC_LINKED) continue;
    copy_to(l, t.text);
    t = is_wrapped ? tc_next(name) : name;
    char *after = (char *)t.text + t.length;
    long long offset = *after == '+' ? strtoll(after + 1, &after, 10) : 0;
    base_text_printf(l->out, "%" PRIu64, binding->address + (uint64_t)offset);
    l->copied = after;
    t = (tc_token){after, 0};
  }
  copy_to(l, end);
}

static void link_variable(linker *l, uint32_t index) {
  const tc_variable *v = &l->outline->variables.items[index];
  if (l->bindings[index].kind == TC_OWN) return;
  tc_stretch dropped = l->bindings[index].kind == TC_LINKED ? v->whole : v->initializer;
  copy_with_addresses(l, dropped.start);
  l->copied = dropped.end;
}

static void link_function(linker *l, tc_stretch body) {
  copy_with_addresses(l, body.start);
  for (uint32_t i = 0; i < l->outline->variables.count; i++) {
    const tc_variable *v = &l->outline->variables.items[i];
    if (l->bindings[i].kind != TC_LINKED || !v->is_used || !tc_mentions(body, v->name)) continue;
    base_text_printf(l->out, "\n\t.reg .b64 %.*s;\n\tmov.u64 %.*s, 0x%" PRIx64 ";", v->name.length,
                     v->name.text, v->name.length, v->name.text, l->bindings[i].address);
  }
  copy_to(l, body.end);
}

// Variables and functions are each in the order of the text, so the two lists are merged.
void tc_link(const tc_outline *outline, const tc_binding *bindings, base_text *out) {
  linker l = {outline, bindings, out, outline->ptx};
  uint32_t next = 0;
  for (uint32_t i = 0; i < outline->functions.count; i++) {
    tc_stretch body = outline->functions.items[i].body;
    while (next < outline->variables.count &&
           outline->variables.items[next].whole.start < body.start)
      link_variable(&l, next++);
    link_function(&l, body);
  }
  while (next < outline->variables.count) link_variable(&l, next++);
  copy_with_addresses(&l, l.copied + strlen(l.copied));
}
