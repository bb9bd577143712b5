// How a script's values become the parameters of CUDA C++. The members of a struct follow the same
// rules as parameters do.
#ifndef RUNTIME_ARGUMENTS_H
#define RUNTIME_ARGUMENTS_H

#include "base/signature.h"
#include "runtime/launch.h"

// Writes the `formal->size` bytes of a value. The failure starts "got ", to follow "is float, but".
bool rt_argument_convert(const rt_arg *arg, const abi_formal *formal, void *bytes,
                         base_error *error);

// Fails unless the kernel `name` takes that many arguments.
bool rt_signature_check_count(const abi_signature *signature, const char *name, int given,
                              base_error *error);

#endif
