// The simulator's use of the host's stack does not grow with the PTX that it reads and runs.
#include "sim/sim.h"

#include <pthread.h>
#include <stdio.h>

// A quarter of what an embedding host must give, since the rest of the library is above this.
#ifdef __aarch64__
enum { STACK_BYTES = 128 << 10 }; // the least that a thread may have there
#else
enum { STACK_BYTES = 64 << 10 };
#endif
enum { DEPTH = 20000, CALLS = 1000 };

#define KERNEL                                                                                     \
  ".entry k(.param .u64 out) { .reg .b64 d; .reg .b32 r, t; .reg .pred p;\n"                       \
  "ld.param.u64 d, [out]; mov.u32 t, %tid.x; mov.u32 r, 0; setp.ne.u32 p, t, 0;\n"
#define END "@!p st.u32 [d], r; }\n"

// Each writes a module whose thread 0 stores the number that it returns.
static uint32_t nested_branches(base_text *ptx) {
  base_text_add(ptx, KERNEL);
  for (int i = 0; i < DEPTH; i++) base_text_printf(ptx, "@p bra L%d; add.u32 r, r, 1;\n", i);
  for (int i = DEPTH; i--;) base_text_printf(ptx, "L%d: add.u32 r, r, 1;\n", i);
  base_text_add(ptx, END);
  return 2 * DEPTH;
}

static uint32_t nested_loops(base_text *ptx) {
  base_text_add(ptx, KERNEL);
  for (int i = 0; i < CALLS; i++) base_text_printf(ptx, "L%d: add.u32 r, r, 1;\n", i);
  base_text_add(ptx, "setp.eq.u32 p, r, 0;\n");
  for (int i = CALLS; i--;) base_text_printf(ptx, "@p bra L%d;\n", i);
  base_text_add(ptx, "setp.ne.u32 p, t, 0;" END);
  return CALLS;
}

// Each fence's node has the one before as its parent, and the read at the end searches them.
static uint32_t chained_fences(base_text *ptx) {
  base_text_add(ptx, ".shared .b32 flag, data;" KERNEL "@p bra wait; st.shared.u32 [data], 7;\n");
  base_text_printf(ptx, "L: membar.cta; add.u32 r, r, 1; setp.lt.u32 p, r, %d; @p bra L;\n", DEPTH);
  base_text_add(ptx, "st.volatile.shared.u32 [flag], 1; st.u32 [d], r; ret;\n"
                     "wait: ld.volatile.shared.u32 r, [flag]; ld.shared.u32 r, [data]; }");
  return DEPTH;
}

#define CALL "{ .param .b32 v; call (v), f%d; ld.param.b32 r, [v]; }"

static uint32_t chained_calls(base_text *ptx) {
  base_text_add(ptx, ".func (.param .b32 out) f0() { st.param.b32 [out], 0; }\n");
  for (int i = 1; i <= CALLS; i++)
    base_text_printf(ptx,
                     ".func (.param .b32 out) f%d() { .reg .b32 r; " CALL
                     " add.u32 r, r, 1; st.param.b32 [out], r; }\n",
                     i, i - 1);
  base_text_printf(ptx, "%s" CALL END, KERNEL, CALLS);
  return CALLS;
}

static bool gives_its_number(uint32_t (*write)(base_text *)) {
  base_text ptx = {0};
  base_text_add(&ptx, ".version 8.0\n");
  uint32_t wanted = write(&ptx), found = 0, *out = &found;
  base_error error = {0};
  sim_machine *machine = sim_machine_new(true);
  sim_module *module = NULL;
  if (machine && !ptx.failed && sim_share(machine, out, sizeof found, &error))
    module = sim_module_load(machine, ptx.data, ptx.length, &error);
  sim_config config = {.grid = {1, 1, 1}, .block = {2, 1, 1}, .params = (void *[]){(void *)&out}};
  if (module) sim_launch(sim_module_kernel(module, "k"), &config, &error);
  sim_module_free(module);
  sim_machine_free(machine);
  base_text_free(&ptx);
  if (found != wanted) printf("expected %u, and got %u. %s\n", wanted, found, error.message);
  return found == wanted;
}

static void *run(void *passed) {
  *(bool *)passed = gives_its_number(nested_branches) && gives_its_number(nested_loops) &&
                    gives_its_number(chained_fences) && gives_its_number(chained_calls);
  return NULL;
}

int main(void) {
  pthread_attr_t small;
  pthread_t thread;
  bool passed = false;
  if (pthread_attr_init(&small) || pthread_attr_setstacksize(&small, STACK_BYTES) ||
      pthread_create(&thread, &small, run, &passed) || pthread_join(thread, NULL))
    puts("cannot run a thread with a small stack");
  return !passed;
}
