// What NVRTC's log says of a compilation that failed.
#ifndef TOOLCHAIN_NVRTC_LOG_H
#define TOOLCHAIN_NVRTC_LOG_H

#include "toolchain/nvrtc.h"

// Fails with BASE_COMPILE at the first error in `log`, with advice if its cause is a common one.
// `has_toolkit` is whether the CUDA Toolkit's headers were found.
bool tc_refuse_source(const tc_cuda_source *source, const char *log, bool has_toolkit,
                      base_error *error);

#endif
