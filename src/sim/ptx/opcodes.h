// The instruction set: a row for each opcode, and the arithmetic that other parts share.
#ifndef SIM_PTX_OPCODES_H
#define SIM_PTX_OPCODES_H

#include "sim/ptx/program.h"

#define SIM_TYPES(first, last) ((2u << (last)) - (1u << (first)))

enum {
  SIM_UNTYPED = 1 << SIM_NO_TYPE,
  SIM_INTEGERS = SIM_TYPES(SIM_B8, SIM_S64),
  SIM_INTEGERS_32_64 = 3 << SIM_B32 | 3 << SIM_U32 | 3 << SIM_S32, // integers of 32 and 64 bits
  SIM_INTEGERS_32 = 1 << SIM_B32 | 1 << SIM_U32 | 1 << SIM_S32,
  SIM_FLOATS = SIM_TYPES(SIM_F16, SIM_F64),
  SIM_VALUES = SIM_INTEGERS | SIM_FLOATS,
};

typedef struct {
  const char *name; // NULL ends a table
  // Results, '=', then sources; those after '?' are optional. Each is a letter for its type: the
  // instruction's first (t) or second (f), the first widened if it says .wide (w), u32 (u) or a
  // predicate (p). The carry flag (c) and the one set by .cc (k) are not written in the text.
  const char *operands;
  uint32_t types;        // a bit for each first type that it takes
  const char *modifiers; // the other words that may follow it, each with a space after
  sim_scalar *scalar;
  sim_bit_flow bit_flow;
  sim_op op;
} sim_opcode;

extern const sim_opcode sim_integer_opcodes[], sim_float_opcodes[];

// Finds the row for an opcode with its words, such as "ld.global.f32", and sets the fields of `in`
// that they decide. NULL if the simulator lacks that form.
const sim_opcode *sim_read_opcode(const char *text, size_t length, sim_instr *instr);

// SIM_NO_TYPE if the word, without its dot, is not a type.
sim_type sim_find_type(const char *word, size_t length);

// A faster way to run a decoded instruction of that name, or NULL.
sim_vector *sim_find_vector(const char *name, const sim_instr *instr);

sim_scalar sim_pack, sim_unpack, sim_convert_integer;

// Applies an atomic or a reduction's operation, in->mode, to `old`. `c` is what a cas stores.
uint64_t sim_combine(const sim_instr *instr, uint64_t old, uint64_t b, uint64_t c);
uint64_t sim_combine_floats(const sim_instr *instr, uint64_t a, uint64_t b);

// Compares two values of a type by in->mode. For a packed type it compares the low halves.
bool sim_compare(const sim_instr *instr, sim_type type, uint64_t a, uint64_t b);

// Between doubles and the bits of f16, bf16, f32 or f64. A packed type stands for its halves.
double sim_float_value(sim_type type, uint64_t bits);
uint64_t sim_float_bits(sim_type type, double value, sim_rounding rounding);

#endif
