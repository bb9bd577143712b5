// The functions that the driver provides to kernels: printf and a failed assert.
#include "base/text.h"
#include "sim/exec/exec.h"
#include "sim/ptx/opcodes.h"

#include <stdio.h>
#include <string.h>

enum { MAX_WIDTH = 4096, MAX_STRING = 1 << 20 };

// One thread's call.
typedef struct {
  sim_run *run;
  sim_access access;
  uint32_t lane;
  uint64_t next_value; // the address of printf's next one
  bool faulted;
} caller;

static uint64_t load(caller *c, uint64_t address, uint32_t size) {
  sim_access *access = &c->access;
  uint64_t value = 0;
  access->size = size;
  if (c->faulted) return 0;
  if (!sim_aim(c->run, access, c->lane, address)) {
    sim_report_fault(c->run, sim_access_event(access, SIM_OUT_OF_BOUNDS, c->lane),
                     SIM_FAULT_ADDRESS);
    c->faulted = true;
    return 0;
  }
  memcpy(&value, access->region->bytes + access->offsets[c->lane], size);
  sim_report_mark(c->run, sim_memory_mark(c->run, access, c->lane),
                  sim_actor_of(access->warp, access->in, c->lane), SIM_IS_PRINTED);
  return value;
}

static uint64_t param_address(const caller *c, uint32_t index) {
  return sim_slot_address(SIM_SLOT_LOCAL) + c->access.frame->local_base +
         c->access.in->call->params[index].offset;
}

static uint64_t param(caller *c, uint32_t index, uint32_t size) {
  return load(c, param_address(c, index), size);
}

// Reads at most `limit` bytes of a string.
static base_text load_string(caller *c, uint64_t address, size_t limit) {
  base_text text = {0};
  base_text_add(&text, address ? "" : "(null)");
  for (char byte; address && limit-- && (byte = (char)load(c, address++, 1));)
    base_text_add_bytes(&text, &byte, 1);
  sim_enough(c->run, !text.failed);
  return text;
}

static const char *string_of(const base_text *text) {
  return text->data && !text->failed ? text->data : "";
}

static uint64_t next_value(caller *c, uint32_t size) {
  c->next_value = sim_align(c->next_value, size) + size;
  return load(c, c->next_value - size, size);
}

static int read_amount(caller *c, const char **format) {
  int amount = 0;
  if (**format == '*') {
    (*format)++;
    amount = (int32_t)next_value(c, 4);
  } else {
    for (; **format >= '0' && **format <= '9'; (*format)++)
      if (amount < MAX_WIDTH) amount = amount * 10 + (**format - '0');
  }
  return amount > MAX_WIDTH ? MAX_WIDTH : amount < -MAX_WIDTH ? -MAX_WIDTH : amount;
}

// Formats the conversion after a '%', and returns where it ends. The host's printf sees only a
// format that is built here from checked parts.
static const char *convert(caller *c, const char *format, base_text *out) {
  const char *start = format;
  int flags = (int)strspn(format, "-+ #0");
  format += flags;
  int width = read_amount(c, &format), precision = -1;
  if (*format == '.') format++, precision = read_amount(c, &format);
  size_t shorts = strspn(format, "h"), longs = strspn(format + shorts, "lzjt");
  format += shorts + longs;
  char letter = *format, spec[32];
  bool is_integer = letter && strchr("diouxX", letter);
  (void)snprintf(spec, sizeof spec, "%%%.*s*.*%s%c", flags < 8 ? flags : 8, start,
                 is_integer ? "ll" : "", letter);
  if (is_integer) {
    int step = longs ? 3 : shorts ? shorts == 1 : 2;
    sim_type type = (sim_type)((letter == 'd' || letter == 'i' ? SIM_S8 : SIM_U8) + step);
    base_text_printf(out, spec, width, precision,
                     (long long)sim_extend(type, next_value(c, longs ? 8 : 4)));
  } else if (letter && strchr("aAeEfFgG", letter)) {
    base_text_printf(out, spec, width, precision, sim_real_value(SIM_F64, next_value(c, 8)));
  } else if (letter == 's') {
    base_text text =
        load_string(c, next_value(c, 8), precision < 0 ? MAX_STRING : (size_t)precision);
    base_text_printf(out, spec, width, precision, string_of(&text));
    base_text_free(&text);
  } else if (letter == 'c') {
    base_text_printf(out, memchr(start, '-', (size_t)flags) ? "%-*c" : "%*c", width,
                     (char)next_value(c, 4));
  } else if (letter == 'p') {
    base_text_printf(out, "0x%llx", (unsigned long long)next_value(c, 8));
  } else {
    base_text_add(out, "%");
    if (letter != '%') return start;
  }
  return format + 1;
}

static void print(caller *c) {
  const sim_config *config = c->run->config;
  base_text format = load_string(c, param(c, 1, 8), MAX_STRING), out = {0};
  uint32_t count = 0;
  c->next_value = param(c, 2, 8);
  for (const char *at = string_of(&format); *at;) {
    uint64_t before = c->next_value;
    if (*at == '%')
      at = convert(c, at + 1, &out);
    else
      base_text_add_bytes(&out, at++, 1);
    count += c->next_value != before;
  }
  if (sim_enough(c->run, !out.failed) && out.length && !c->faulted && !c->run->replaying &&
      config->print)
    config->print(config->user, out.data, out.length);
  base_text_free(&format);
  base_text_free(&out);
  c->access.size = sizeof count;
  if (!sim_aim(c->run, &c->access, c->lane, param_address(c, 0))) return;
  const sim_region *stack = c->access.region;
  memcpy(stack->bytes + c->access.offsets[c->lane], &count, sizeof count);
  if (stack->defined) memset(stack->defined + c->access.offsets[c->lane], 0xFF, sizeof count);
}

static void fail_assertion(caller *c) {
  base_text text = load_string(c, param(c, 0, 8), MAX_WIDTH);
  sim_fail_at(c->run, sim_actor_of(c->access.warp, c->access.in, c->lane), SIM_FAULT_ASSERT,
              "assertion '%s' failed", string_of(&text));
  base_text_free(&text);
  c->faulted = true;
}

bool sim_call_builtin(sim_run *run, sim_warp *warp, sim_strand *strand, const char *name) {
  const sim_instr *in = strand->pc++;
  bool prints = !strcmp(name, "vprintf") && in->call->count == 3;
  if (!prints && (strcmp(name, "__assertfail") != 0 || !in->call->count)) return false;
  uint32_t faulted = 0;
  SIM_EACH(lane, strand->lanes) {
    caller c = {run, {.warp = warp, .frame = strand->frame, .in = in}, .lane = lane};
    (prints ? print : fail_assertion)(&c);
    faulted |= (uint32_t)c.faulted << lane;
  }
  if (faulted) sim_retire(run, warp, strand, faulted);
  return true;
}
