// Decoded PTX: instructions, functions and modules.
#ifndef SIM_PTX_PROGRAM_H
#define SIM_PTX_PROGRAM_H

#include "sim/lanes.h"
#include "sim/machine.h"

typedef enum {
  SIM_NO_TYPE,
  SIM_PRED,
  SIM_B8,
  SIM_B16,
  SIM_B32,
  SIM_B64,
  SIM_U8,
  SIM_U16,
  SIM_U32,
  SIM_U64,
  SIM_S8,
  SIM_S16,
  SIM_S32,
  SIM_S64,
  SIM_U16X2,
  SIM_S16X2,
  SIM_F16,
  SIM_BF16,
  SIM_F16X2,
  SIM_BF16X2,
  SIM_F32,
  SIM_F64,
  SIM_TYPE_COUNT
} sim_type;

static inline unsigned sim_type_bits(sim_type type) {
  static const uint8_t bits[SIM_TYPE_COUNT] = {0,  1,  8,  16, 32, 64, 8,  16, 32, 64, 8,
                                               16, 32, 64, 32, 32, 16, 16, 32, 32, 32, 64};
  return bits[type];
}

static inline bool sim_is_signed(sim_type type) { return type >= SIM_S8 && type <= SIM_S64; }
static inline bool sim_is_float(sim_type type) { return type >= SIM_F16; }

// The value of `type` in the low bits, extended to 64 by its sign or by zeros.
static inline uint64_t sim_extend(sim_type type, uint64_t bits) {
  uint64_t mask = sim_low_bits(sim_type_bits(type));
  return sim_is_signed(type) && (bits & (mask ^ mask >> 1)) ? bits | ~mask : bits & mask;
}

// A register holds a value for each of a warp's lanes: a row of 32-bit values, two rows of 64-bit
// ones, or a row whose first word is a mask of lanes. Bits above a value's type mean nothing. An
// operand is the byte offset of a row, plus flags; 0 is no operand.
typedef uint32_t sim_operand;

enum {
  SIM_ROW = 128,
  SIM_CONSTANT = 1, // the row is the module's, not the frame's
  SIM_WIDE = 2,
  SIM_PREDICATE = 4,
  SIM_NEGATED = 8,
};

typedef enum {
  SIM_OP_VECTOR, // arithmetic, for all lanes at once
  SIM_OP_SCALAR, // arithmetic, lane by lane
  SIM_OP_SPECIAL,
  SIM_OP_FRAME_ADDRESS,
  SIM_OP_PARAM, // a load from a fixed place in a kernel's parameters
  SIM_OP_LOAD,
  SIM_OP_STORE,
  SIM_OP_ATOMIC,
  SIM_OP_FENCE,
  SIM_OP_SLEEP,
  SIM_OP_NOTHING,
  // The rest end a run of instructions that all the same lanes execute.
  SIM_OP_BRANCH,
  SIM_OP_CALL,
  SIM_OP_RETURN,
  SIM_OP_EXIT,
  SIM_OP_TRAP,
  SIM_OP_MISSING,
  SIM_OP_BARRIER,
  SIM_OP_CLUSTER_BARRIER,
  SIM_OP_SYNC_WARP, // this and those below take a member mask as their last source
  SIM_OP_SHUFFLE,
  SIM_OP_VOTE,
  SIM_OP_MATCH,
  SIM_OP_REDUX,
} sim_op;

// The words after an opcode that choose among its behaviours. They are spelled in words.c.
// clang-format off
typedef enum {
  SIM_NO_MODE,
  SIM_EQ, SIM_NE, SIM_LT, SIM_LE, SIM_GT, SIM_GE,
  SIM_EQU, SIM_NEU, SIM_LTU, SIM_LEU, SIM_GTU, SIM_GEU, SIM_NUM, SIM_NAN,
  SIM_LO, SIM_LS, SIM_HI, SIM_HS, SIM_WIDEN,
  SIM_AND, SIM_OR, SIM_XOR, SIM_ADD, SIM_MIN, SIM_MAX, SIM_INC, SIM_DEC, SIM_EXCH, SIM_CAS,
  SIM_POPC, SIM_UP, SIM_DOWN, SIM_BFLY, SIM_IDX, SIM_ALL, SIM_ANY, SIM_UNI, SIM_BALLOT,
  SIM_LEFT, SIM_RIGHT,
  SIM_FINITE, SIM_INFINITE, SIM_NUMBER, SIM_NOT_A_NUMBER, SIM_NORMAL, SIM_SUBNORMAL,
} sim_mode;

typedef enum { SIM_NEAREST, SIM_TO_ZERO, SIM_DOWNWARD, SIM_UPWARD } sim_rounding;

typedef enum { SIM_GENERIC, SIM_GLOBAL, SIM_SHARED, SIM_LOCAL, SIM_PARAM } sim_space;

// Special registers. Those with three axes come first.
typedef enum {
  SIM_TID, SIM_NTID, SIM_CTAID, SIM_NCTAID,
  SIM_CLUSTERID, SIM_NCLUSTERID, SIM_CLUSTER_CTAID, SIM_CLUSTER_NCTAID,
  SIM_LANEID, SIM_WARPID, SIM_SMID, SIM_CLUSTER_CTARANK, SIM_CLUSTER_NCTARANK,
  SIM_IS_EXPLICIT_CLUSTER, SIM_LANEMASK_EQ, SIM_LANEMASK_LE, SIM_LANEMASK_LT, SIM_LANEMASK_GE,
  SIM_LANEMASK_GT, SIM_CLOCK, SIM_WORKSPACE_HIGH, SIM_WORKSPACE_LOW, SIM_DYNAMIC_SMEM_SIZE,
  SIM_TOTAL_SMEM_SIZE, SIM_ACTIVE_MASK,
} sim_special;
// clang-format on

enum {
  SIM_FTZ = 1 << 0,
  SIM_SAT = 1 << 1,
  SIM_SATFINITE = 1 << 2,
  SIM_RELU = 1 << 3,
  SIM_KEEP_NAN = 1 << 4,
  SIM_INTEGRAL = 1 << 5, // rounds to a whole number
  SIM_CARRY = 1 << 6,
  SIM_CLAMP = 1 << 7,
  SIM_SHIFT_AMOUNT = 1 << 8,
  SIM_TO = 1 << 9,
  SIM_VOLATILE = 1 << 10,
  SIM_STRONG = 1 << 11, // an atomic access
  SIM_RELEASE = 1 << 12,
  SIM_BLOCK_SCOPE = 1 << 13,
  SIM_ALIGNED = 1 << 14,
  SIM_ARRIVE = 1 << 15,
  SIM_REDUCE = 1 << 16,
  SIM_WARP = 1 << 17,
  SIM_CLUSTER = 1 << 18,
  SIM_V2 = 1 << 19, // .v2
  SIM_V4 = 1 << 20, // .v4
  SIM_SYNC = 1 << 21,
  // Not from words:
  SIM_IN_FRAME = 1 << 22,     // `offset` counts from the frame's local memory
  SIM_AFTER_PARAMS = 1 << 23, // while decoding: from the end of the frame's .param variables
  SIM_UNCOUNTED = 1 << 24,    // added by the decoder
  SIM_UNUSED = 1 << 25,       // nothing reads the result
  SIM_COPIES = 1 << 26,       // its result is its one source, perhaps cut short
};

// How bad bits in an instruction's sources reach its results.
typedef enum {
  SIM_FLOW_MIXES,   // any spoils all
  SIM_FLOW_CARRIES, // one spoils those above it
  SIM_FLOW_MOVES_1, // it only moves the bits of its first source; the others steer
  SIM_FLOW_MOVES_2,
  SIM_FLOW_MOVES_ALL,
  SIM_FLOW_BITWISE, // bit by bit
  SIM_FLOW_AND,
  SIM_FLOW_OR,
} sim_bit_flow;

enum { SIM_MAX_RESULTS = 4, SIM_MAX_SOURCES = 5 };

typedef struct sim_instr sim_instr;

// Computes one lane's results `d` from its sources `s`.
typedef void sim_scalar(const sim_instr *instr, const uint64_t *sources, uint64_t *results);

// Computes a whole row from up to three. The result may be one of the sources.
typedef void sim_vector(void *results, const void *a, const void *b, const void *c);

// A variable in a frame's local memory, or in a kernel's parameters.
typedef BASE_ARRAY(sim_param) sim_params;

typedef struct {
  sim_param *params; // the results, then the arguments
  uint32_t results, count;
} sim_signature;

struct sim_instr {
  uint8_t op, type, second_type, mode, combine, rounding, space,
      bit_flow; // `from` is a second type
  uint8_t result_count, source_count;
  uint32_t flags,
      priority; // lanes at a lower rank run first, which makes divergent ones meet again
  sim_operand guard, results[SIM_MAX_RESULTS], sources[SIM_MAX_SOURCES]; // an address is s[0]
  uint32_t target; // a branch's instruction, a call's function, or an access's site
  uint32_t line;   // in the module's `lines`
  sim_vector *vector;
  union {
    sim_scalar *scalar;
    uint64_t offset;           // added to an address; a special register's axis
    const sim_signature *call; // in the caller's frame
    const char *missing;       // the text of an instruction that the simulator lacks
  };
};

typedef struct {
  const char *symbol;
  uint32_t offset, size; // in the block's shared memory
} sim_shared_variable;

typedef struct {
  sim_operand operand;
  uint64_t bits;
} sim_loop_register;

// Every function is a sim_kernel; only entries are handed out.
struct sim_kernel {
  sim_module *module;
  sim_kernel_info info;
  uint32_t index;
  bool is_entry;
  uint32_t first, end; // its instructions; none if it is only declared
  sim_signature signature;
  uint32_t rows, frame_bytes, frame_params; // .local variables follow `frame_params` bytes
  // The registers that can decide whether one of its loops ends.
  sim_loop_register *loop_registers;
  uint32_t loop_register_count;
  // An entry's static shared variables, by number, with those of the functions that it may call.
  sim_shared_variable *shared;
  uint32_t shared_bytes;
};

typedef struct sim_kernel sim_function;

typedef struct {
  const char *file;
  int line;
} sim_source_line;

struct sim_module {
  sim_machine *machine;
  base_arena arena;
  BASE_ARRAY(sim_instr) code;
  BASE_ARRAY(struct sim_row { uint64_t words[SIM_ROW / 8]; }) constants;
  BASE_ARRAY(sim_function *) functions;
  BASE_ARRAY(sim_region *) globals;
  BASE_ARRAY(sim_source_line) lines;     // no two alike
  BASE_ARRAY(uint32_t) sites;            // the instructions that access memory
  uint64_t (*counts)[SIM_COUNTER_COUNT]; // for each instruction, in the launch under way
};

static inline unsigned sim_elements(const sim_instr *instr) {
  return instr->flags & SIM_V4 ? 4 : instr->flags & SIM_V2 ? 2 : 1;
}

#endif
