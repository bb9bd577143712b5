// The compiler's use of the C stack does not follow the script's size. Kernels that are as long or
// as deep as the limits allow, in each way, are compiled to both dialects on a small stack.
#include "embed/host.h"

#include <pthread.h>

#ifdef __SANITIZE_ADDRESS__
enum { STACK_BYTES = 1024 * 1024 }; // its frames are several times larger
#else
enum { STACK_BYTES = 256 * 1024 };
#endif

static void *compile_all(void *unused) {
  (void)unused;
  mw_state *state = open_on("lua", 0);
  OK(state, run(state, "dofile 'tests/compiler/deep.lua'"));
  mw_close(state);
  return NULL;
}

int main(void) {
  pthread_attr_t small;
  pthread_t thread;
  NEED(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, STACK_BYTES));
  NEED(!pthread_create(&thread, &small, compile_all, NULL) && !pthread_join(thread, NULL));
  pthread_attr_destroy(&small);
  return failures > 0;
}
