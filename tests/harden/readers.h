// The fuzzing target for the readers of bytecode and of files, as libFuzzer names it.
#ifndef HARDEN_READERS_H
#define HARDEN_READERS_H

#include <stddef.h>
#include <stdint.h>

// Gives the bytes to the reader whose format they start like. It aborts on a wrong outcome.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// How many inputs each reader has accepted and refused.
extern long readers_accepted[2], readers_refused[2];

#endif
