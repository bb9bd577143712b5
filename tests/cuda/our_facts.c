// The facts as our own declarations have them, for declarations_test.c.
#include "devices/cuda/api.h"
#include "toolchain/nvrtc_api.h"

const long our_facts[] = {
#define FACT(expression) (long)(expression),
#include "cuda/facts.def"
};
