// C++ names and parameter types, read from mangled symbols.
#ifndef TOOLCHAIN_SIGNATURE_H
#define TOOLCHAIN_SIGNATURE_H

#include "base/signature.h"
#include "toolchain/image.h"

// "void scale<float>(float*, int)", from malloc. A symbol that is not mangled comes back as it is.
char *tc_demangle(const char *symbol, base_error *error);

// Whether a person would call the demangled kernel `name`: "scale<float>", or with its parameter
// list to pick one of several overloads. Spaces and anonymous namespaces do not count.
bool tc_is_named(const char *demangled, const char *name);

// Combines a kernel's slots with the parameter list in `demangled`, which is the kernel's name or
// that of a TC_TYPE_PROBE for it. Without a list, the slots alone are described.
abi_signature *tc_signature_of(const char *demangled, const tc_slot *slots, int count,
                               base_error *error);

// Appends "void (*)(float*, int)" for that parameter list, or nothing if there is none.
void tc_spell_kernel_type(const char *demangled, int count, base_text *type);

// Describes a member of a struct, whose type is spelled as in such a list.
abi_formal tc_formal_of(const char *type, tc_slot slot);

#endif
