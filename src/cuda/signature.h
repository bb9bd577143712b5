// C++ names and parameter types, read from mangled symbols.
#ifndef CUDA_SIGNATURE_H
#define CUDA_SIGNATURE_H

#include "cuda/image.h"
#include "runtime/signature.h"

// "void scale<float>(float*, int)", from malloc. A symbol that is not mangled comes back as it is.
char *cuda_demangle(const char *symbol, base_error *error);

// Whether a person would call the demangled kernel `name`: "scale<float>", or with its parameter
// list to pick one of several overloads. Spaces and anonymous namespaces do not count.
bool cuda_is_named(const char *demangled, const char *name);

// Combines a kernel's slots with the parameter list in `demangled`, which is the kernel's name or
// that of a CUDA_TYPE_PROBE for it. Without a list, the slots alone are described.
rt_signature *cuda_signature_of(const char *demangled, const cuda_slot *slots, int count,
                                base_error *error);

#endif
