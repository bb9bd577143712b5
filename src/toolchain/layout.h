// The members of the structs that a CUDA C++ kernel takes, as the compiler lays them out.
#ifndef TOOLCHAIN_LAYOUT_H
#define TOOLCHAIN_LAYOUT_H

#include "base/array.h"
#include "toolchain/nvrtc.h"

enum { TC_MAX_NESTING = 32, TC_MAX_MEMBER_NAME = 256 };

// A type, and if it is a member's, where that lies. Nodes name each other by their places in a
// list, so the list can be copied; 0 is none.
typedef struct {
  enum { TC_SIMPLE, TC_ARRAY, TC_STRUCT, TC_UNION } kind;
  abi_formal formal; // all that is known of a simple type; otherwise its size and spelling
  uint32_t inner;    // an array's element, a struct's first member or a pointer's target
  uint32_t length;   // of an array
  uint32_t next;     // the member after this one
  uint32_t offset;
  uint32_t bits, first_bit;      // of a bit-field; the second counts from the byte at `offset`
  char name[TC_MAX_MEMBER_NAME]; // "" for a base class, or an anonymous struct or union
} tc_node;

// Node n is the type of parameter n; or, with its alignment in `formal.align`, what that points to.
// A type that the source only declares has the size 0. A target's members have no `inner`.
typedef BASE_ARRAY(tc_node) tc_layout;

// `kernel` is a C++ expression whose type is that of a pointer to the kernel. Start `layout` from
// {0}, and free its items even after a failure.
bool tc_layout_read(const tc_cuda_source *source, const char *arch, const char *kernel,
                    const abi_signature *signature, tc_layout *layout, base_error *error);

#endif
