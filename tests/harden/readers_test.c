// The quick form of `make fuzz-readers`: each seed whole, cut at every length, and with seeded
// random bytes changed.
#include "harden/readers.h"

#include "embed/host.h"

enum { LONGEST = 4096, MUTANTS = 3000 };

static uint32_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 33);
}

// From a block of exactly that size, so that ASan sees a read past its end.
static void try(const uint8_t *seed, size_t size, int changes) {
  static const uint8_t telling[] = {0, 1, 0x7f, 0x80, 0xff, '9', '-', ',', '(', '\''};
  uint8_t *bytes = malloc(size ? size : 1);
  NEED(bytes);
  memcpy(bytes, seed, size);
  for (; size && changes > 0; changes--)
    bytes[next_random() % size] =
        next_random() % 2 ? (uint8_t)next_random() : telling[next_random() % sizeof telling];
  LLVMFuzzerTestOneInput(bytes, size);
  free(bytes);
}

static long count_refused(void) {
  long count = 0;
  for (int reader = 0; reader < READERS; reader++) count += readers_refused[reader];
  return count;
}

int main(void) {
  mw_state *state = open_on(NULL, 0);
  NEED(OK(state, run(state, "write_seeds = assert(loadfile 'tests/harden/seeds.lua')")));
  enter_scratch();
  NEED(OK(state, mw_call(state, "write_seeds", (mw_value[]){string(".")}, 1, NULL, 0)));
  mw_close(state);
  for (int n = count_entries("."); n > 0; n--) {
    uint8_t seed[LONGEST];
    char name[16];
    snprintf(name, sizeof name, "%d", n);
    FILE *file = fopen(name, "rb");
    NEED(file);
    size_t size = fread(seed, 1, sizeof seed, file);
    fclose(file);
    long refused = count_refused();
    try(seed, size, 0);
    CHECK(count_refused() == refused);
    for (size_t cut = 0; cut < size; cut++) try(seed, cut, 0);
    for (int i = 0; i < MUTANTS; i++) try(seed, size, 1 + i % 4);
  }
  for (int reader = 0; reader < READERS; reader++)
    CHECK(readers_accepted[reader] > 100 && readers_refused[reader] > 100);
  return failures > 0;
}
