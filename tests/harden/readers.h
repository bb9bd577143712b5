// The fuzzing target for the readers of bytecode, of files and of packs, as libFuzzer names it.
#ifndef HARDEN_READERS_H
#define HARDEN_READERS_H

#include <stddef.h>
#include <stdint.h>

// Gives the bytes to the reader whose format they start like. It aborts on a wrong outcome.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// How many inputs each reader has accepted and refused.
enum { READERS = 3 };
extern long readers_accepted[READERS], readers_refused[READERS];

#endif
