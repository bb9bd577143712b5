// The parameters of a CUDA C++ kernel, as far as its source or its binary tells them.
#ifndef BASE_SIGNATURE_H
#define BASE_SIGNATURE_H

#include "base/dtype.h"

typedef enum {
  ABI_FORMAL_NUMBER,  // of `type`; unless `typed`, an integer of that size and either sign
  ABI_FORMAL_BOOLEAN, // one byte
  ABI_FORMAL_POINTER, // to elements of `type` if `typed` (float4 has f32), else to anything
  ABI_FORMAL_BYTES,   // a struct by value, which a launch is given as `size` bytes
  ABI_FORMAL_UNKNOWN, // an extern "C" kernel with no source: only `size` is known
} abi_formal_kind;

typedef struct {
  abi_formal_kind kind;
  base_dtype type;
  bool typed;
  uint8_t lanes;   // 3 for a float3 or a pointer to one, whose `type` is f32; 0 for no vector
  bool is_generic; // a pointer to void or to char, which C++ lets alias anything
  bool takes_u8;   // a pointer to characters, which have no sign to disagree with
  bool has_own;    // it points to what a buffer of `own` holds: a bool, an fp8 or a complex number
  base_dtype own;
  bool is_const;     // a pointer to what is const
  bool indirect;     // a pointer to pointers
  uint32_t size;     // of the parameter itself
  uint32_t align;    // what a pointer's value must be a multiple of
  char spelling[64]; // for messages: "float const*"
} abi_formal;

// One block from malloc.
typedef struct {
  int count;
  abi_formal formals[];
} abi_signature;

#endif
