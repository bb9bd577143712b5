// The compiler's use of the C stack does not follow the script's size. Kernels that are as long or
// as deep as the limits allow, in each way, are compiled to both dialects on a small stack. On one
// that is too small, the deepest is an error.
#include "embed/host.h"

#include <pthread.h>

#ifdef __SANITIZE_ADDRESS__
enum {
  ENOUGH_BYTES = 1024 * 1024,
  TOO_FEW_BYTES = 256 * 1024
}; // its frames are several times larger
#elif defined(__aarch64__)
enum { ENOUGH_BYTES = 320 * 1024, TOO_FEW_BYTES = 128 * 1024 };
#else
enum { ENOUGH_BYTES = 256 * 1024, TOO_FEW_BYTES = 128 * 1024 };
#endif

static void *compile_all(void *script) {
  mw_state *state = open_on("lua", 0);
  OK(state, run(state, script));
  mw_close(state);
  return NULL;
}

static void run_on_stack(size_t bytes, char *script) {
  pthread_attr_t small;
  pthread_t thread;
  NEED(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, bytes));
  NEED(!pthread_create(&thread, &small, compile_all, script) && !pthread_join(thread, NULL));
  pthread_attr_destroy(&small);
}

int main(void) {
  // The smaller comes first, or its thread could be given the stack that the larger left.
  run_on_stack(TOO_FEW_BYTES, "loadfile 'tests/compiler/deep.lua' 'overflows'");
  run_on_stack(ENOUGH_BYTES, "loadfile 'tests/compiler/deep.lua' 'fits'");
  return failures > 0;
}
