// What the two files of pass_saturate share.
#ifndef COMPILER_OPT_SATURATE_H
#define COMPILER_OPT_SATURATE_H

#include "compiler/opt/float_range.h"

// A number of under 31 bits that leaves the same remainder as a root does.
typedef struct saturate_residue {
  struct saturate_residue *next;
  ir_value *divisor;     // it is computed before the root's block
  bool for_less;         // the root will have something taken from it, which may wrap
  ir_value *placeholder; // just after the root
} saturate_residue;

// A float's conversion to an i64.
typedef struct {
  ir_value *wide;  // the TRUNCATE
  ir_value *whole; // its operand, which rounds a float
  ir_value *check; // that this float fits, earlier in the block; or NULL
  ir_value *twin;  // NULL, or a placeholder for its twin, just after `wide`
  saturate_residue *residues;
  float_range all;         // of `whole`
  bool may_rise, may_fall; // its twin is added to, or taken from
} saturate_root;

// Makes a root's twin, with no branch, at the end of a block or before one of its values.
ir_value *saturate_clamp(ir_kernel *kernel, const saturate_root *root, ir_block *block,
                         ir_value *before);

// near.c, for a GPU: replaces the placeholders of roots that have checks, given in the code's
// order.
void saturate_branch(ir_kernel *kernel, saturate_root *const *roots, int count);

// Puts a value in a block, before `before` or else last, on the line of `like`.
ir_value *saturate_put(ir_block *block, ir_value *before, const ir_value *like, ir_value *value);

#endif
