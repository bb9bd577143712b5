// Warns, once for each kernel, of what the assembler had to do that makes it slow.
#include "bind/kernel.h"

#include "toolchain/remarks.h"

// A few spilled registers cost little, and there is seldom anything to do about them. Someone who
// has capped the registers has asked for some.
enum { NOTABLE_BYTES = 64, NOTABLE_BYTES_IF_CAPPED = 256 };

static bool is_ours(lua_State *L) {
  lua_Debug function;
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  lua_getinfo(L, ">S", &function);
  return !bind_is_script(&function);
}

// mw.tune drops the slow choices itself. It launches from deep in its module, where the kernel that
// it returns does so from one function.
static bool is_being_tuned(lua_State *L) {
  int count = 0;
  lua_Debug frame;
  for (int level = 0; count < 2 && lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "S", &frame);
    count += strcmp(frame.source, "@moonwarp/tune.lua") == 0;
  }
  return count == 2;
}

static const char *advise_on_registers(const bind_call *call) {
  if (call->form->flags & ABI_USES_TILES)
    return call->kernel->max_registers ? "raise max_registers, or use smaller tiles"
                                       : "use smaller tiles, fewer at once, or a larger block";
  return call->kernel->max_registers
             ? "raise max_registers, or keep fewer values at once"
             : "keep fewer values at once, or share them among more threads";
}

static void explain_serialising(const bind_call *call, struct tc_reason reason, base_text *out) {
  static const struct {
    const char *words, *plainly;
  } known[] = {
      {"call",
       "a function that is not inlined is called meanwhile; inline it, or call it after the wait"},
      {"defining input",
       "the registers of a factor are written while one runs; write them before the fence"},
      {"reading accumulator", "the sums are read while one runs; wait for it first"},
      {"defining accumulator", "the sums are written while one runs; wait for it first"},
      {"ill formed", "some lack a fence before them, or a commit and a wait after"},
      {"divergent", "they are in a branch on which threads may part; take them out of it"},
  };
  size_t length = (size_t)reason.length;
  if (memmem(reason.text, length, "insufficient register", strlen("insufficient register"))) {
    base_text_printf(out, "they lack registers; %s", advise_on_registers(call));
    return;
  }
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (!memmem(reason.text, length, known[i].words, strlen(known[i].words))) continue;
    base_text_add(out, known[i].plainly);
    return;
  }
  base_text_printf(out, "of %.*s", reason.length, reason.text);
}

static void start_line(base_text *text) { base_text_add(text, text->length ? "\n" : ""); }

void bind_warn_of_remarks(lua_State *L, const bind_call *call, const abi_program *program,
                          const tc_cuda_code *code) {
  bind_kernel *kernel = call->kernel;
  if (kernel->has_remarks) return;
  const char *entry = program->entry;
  tc_remarks remarks = tc_read_remarks(code, entry);
  bool is_capped = kernel->max_registers && !(call->form->flags & ABI_USES_TILES);
  bool spills = remarks.stored_bytes >= (is_capped ? NOTABLE_BYTES_IF_CAPPED : NOTABLE_BYTES);
  if (!spills && !remarks.serialised.text && !remarks.ignored.text) return;
  if (is_ours(L) || is_being_tuned(L)) return;
  base_text text = {0};
  if (spills) {
    tc_place_spills(code, entry, &text);
    base_text_printf(&text,
                     ": kernel '%s' runs out of registers and spills them to memory, most of all "
                     "here (%ld bytes of stores and %ld of loads in each thread); %s",
                     kernel->name, remarks.stored_bytes, remarks.loaded_bytes,
                     advise_on_registers(call));
  }
  if (remarks.serialised.text) {
    start_line(&text);
    tc_place_instruction(code, entry, "wgmma.mma_async", &text);
    base_text_printf(&text,
                     ": the wgmma instructions of kernel '%s' are serialised, so that each waits "
                     "for the last, because ",
                     kernel->name);
    explain_serialising(call, remarks.serialised, &text);
  }
  if (remarks.ignored.text) {
    start_line(&text);
    tc_place_instruction(code, entry, "setmaxnreg.", &text);
    base_text_printf(&text, ": the assembler ignores setmaxnreg in kernel '%s' (%.*s)%s",
                     kernel->name, remarks.ignored.length, remarks.ignored.text,
                     kernel->max_registers ? "" : "; give the kernel max_registers");
  }
  kernel->has_remarks = !text.failed;
  if (!text.failed) bind_warn(call->state, text.data);
  base_text_free(&text);
}
