// The functions that the driver provides to kernels: printf and a failed assert.
#include "base/text.h"
#include "sim/exec/exec.h"
#include "sim/ptx/opcodes.h"

#include <locale.h>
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
} builtin_call;

static uint64_t load(builtin_call *call, uint64_t address, uint32_t size) {
  sim_access *access = &call->access;
  uint64_t value = 0;
  access->size = size;
  if (call->faulted) return 0;
  if (!sim_locate(call->run, access, call->lane, address)) {
    sim_report_fault(call->run, sim_access_event(access, SIM_OUT_OF_BOUNDS, call->lane),
                     SIM_FAULT_ADDRESS);
    call->faulted = true;
    return 0;
  }
  memcpy(&value, access->region->bytes + access->offsets[call->lane], size);
  sim_report_taint(call->run, sim_memory_taint(call->run, access, call->lane),
                   sim_actor_of(access->warp, access->instr, call->lane), SIM_IS_PRINTED);
  return value;
}

static uint64_t param_address(const builtin_call *call, uint32_t index) {
  return sim_slot_address(SIM_SLOT_LOCAL) + call->access.frame->local_base +
         call->access.instr->call->params[index].offset;
}

static uint64_t param(builtin_call *call, uint32_t index, uint32_t size) {
  return load(call, param_address(call, index), size);
}

// Reads at most `limit` bytes of a string.
static base_text load_string(builtin_call *call, uint64_t address, size_t limit) {
  base_text text = {0};
  base_text_add(&text, address ? "" : "(null)");
  for (size_t i = 0; address && i < limit; i++) {
    char byte = (char)load(call, address + i, 1);
    if (!byte) break;
    base_text_add_bytes(&text, &byte, 1);
  }
  sim_have_memory(call->run, !text.failed);
  return text;
}

static const char *string_of(const base_text *text) {
  return text->data && !text->failed ? text->data : "";
}

static uint64_t next_value(builtin_call *call, uint32_t size) {
  call->next_value = sim_align(call->next_value, size) + size;
  return load(call, call->next_value - size, size);
}

// Reads a width or a precision.
static int read_amount(builtin_call *call, const char **format) {
  int amount = 0;
  if (**format == '*') {
    (*format)++;
    amount = (int32_t)next_value(call, 4);
  } else {
    for (; **format >= '0' && **format <= '9'; (*format)++)
      if (amount < MAX_WIDTH) amount = amount * 10 + (**format - '0');
  }
  return amount > MAX_WIDTH ? MAX_WIDTH : amount < -MAX_WIDTH ? -MAX_WIDTH : amount;
}

// The type that an integer conversion prints, by how many 'h' and how many of "lzjt" it has.
static sim_type integer_type(char letter, size_t shorts, size_t longs) {
  bool is_signed = letter == 'd' || letter == 'i';
  if (longs) return is_signed ? SIM_S64 : SIM_U64;
  if (!shorts) return is_signed ? SIM_S32 : SIM_U32;
  if (shorts == 1) return is_signed ? SIM_S16 : SIM_U16;
  return is_signed ? SIM_S8 : SIM_U8;
}

// A GPU's printf writes a point, whatever locale the host has set.
static void add_float(base_text *out, const char *spec, int width, int precision, double value) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) {
    out->failed = true;
    return;
  }
  locale_t hosts = uselocale(plain);
  base_text_printf(out, spec, width, precision, value);
  uselocale(hosts);
  freelocale(plain);
}

// Formats the conversion after a '%', and returns where it ends. The host's printf sees only a
// format that is built here from checked parts.
static const char *convert(builtin_call *call, const char *format, base_text *out) {
  const char *start = format;
  int flags = (int)strspn(format, "-+ #0");
  format += flags;
  int width = read_amount(call, &format), precision = -1;
  if (*format == '.') {
    format++;
    precision = read_amount(call, &format);
  }
  size_t shorts = strspn(format, "h"), longs = strspn(format + shorts, "lzjt");
  format += shorts + longs;
  char letter = *format, spec[32];
  bool is_integer = letter && strchr("diouxX", letter);
  (void)snprintf(spec, sizeof spec, "%%%.*s*.*%s%c", flags < 8 ? flags : 8, start,
                 is_integer ? "ll" : "", letter);
  if (is_integer) {
    sim_type type = integer_type(letter, shorts, longs);
    base_text_printf(out, spec, width, precision,
                     (long long)sim_extend(type, next_value(call, longs ? 8 : 4)));
  } else if (letter && strchr("aAeEfFgG", letter)) {
    add_float(out, spec, width, precision, sim_float_value(SIM_F64, next_value(call, 8)));
  } else if (letter == 's') {
    base_text text =
        load_string(call, next_value(call, 8), precision < 0 ? MAX_STRING : (size_t)precision);
    base_text_printf(out, spec, width, precision, string_of(&text));
    base_text_free(&text);
  } else if (letter == 'c') {
    base_text_printf(out, memchr(start, '-', (size_t)flags) ? "%-*c" : "%*c", width,
                     (char)next_value(call, 4));
  } else if (letter == 'p') {
    base_text_printf(out, "0x%llx", (unsigned long long)next_value(call, 8));
  } else {
    base_text_add(out, "%");
    if (letter != '%') return start;
  }
  return format + 1;
}

// vprintf(format, values). Its result, parameter 0, is how many conversions took a value.
static void print(builtin_call *call) {
  const sim_config *config = call->run->config;
  base_text format = load_string(call, param(call, 1, 8), MAX_STRING), out = {0};
  uint32_t count = 0;
  call->next_value = param(call, 2, 8);
  for (const char *at = string_of(&format); *at;) {
    uint64_t before = call->next_value;
    if (*at == '%')
      at = convert(call, at + 1, &out);
    else
      base_text_add_bytes(&out, at++, 1);
    count += call->next_value != before;
  }
  bool is_whole = sim_have_memory(call->run, !out.failed) && !call->faulted;
  if (is_whole && out.length && config->print && !call->run->replaying)
    config->print(config->user, out.data, out.length);
  base_text_free(&format);
  base_text_free(&out);
  call->access.size = sizeof count;
  if (!sim_locate(call->run, &call->access, call->lane, param_address(call, 0))) return;
  const sim_region *stack = call->access.region;
  memcpy(stack->bytes + call->access.offsets[call->lane], &count, sizeof count);
  if (stack->defined) memset(stack->defined + call->access.offsets[call->lane], 0xFF, sizeof count);
}

static void fail_assertion(builtin_call *call) {
  base_text text = load_string(call, param(call, 0, 8), MAX_WIDTH);
  sim_fail_at(call->run, sim_actor_of(call->access.warp, call->access.instr, call->lane),
              SIM_FAULT_ASSERT, "assertion '%s' failed", string_of(&text));
  base_text_free(&text);
  call->faulted = true;
}

bool sim_call_builtin(sim_run *run, sim_warp *warp, sim_split *split, const char *name) {
  const sim_instr *instr = split->pc++;
  bool prints = !strcmp(name, "vprintf") && instr->call->count == 3;
  bool asserts = !strcmp(name, "__assertfail") && instr->call->count > 0;
  if (!prints && !asserts) return false;
  uint32_t faulted = 0;
  SIM_EACH(lane, split->lanes) {
    builtin_call call = {run, {.warp = warp, .frame = split->frame, .instr = instr}, .lane = lane};
    if (prints)
      print(&call);
    else
      fail_assertion(&call);
    faulted |= sim_lane_if(call.faulted, lane);
  }
  if (faulted) sim_exit_lanes(run, warp, split, faulted);
  return true;
}
