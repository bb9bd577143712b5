// A Lua function in a small instruction set of our own, which hides Lua 5.4's encodings.
#ifndef COMPILER_BYTECODE_BYTECODE_H
#define COMPILER_BYTECODE_BYTECODE_H

#include "compiler/ir/ir.h"

// A register, an upvalue or a constant.
typedef struct {
  enum {
    BYTECODE_NONE,
    BYTECODE_REGISTER,
    BYTECODE_UPVALUE,
    BYTECODE_NIL,
    BYTECODE_BOOLEAN,
    BYTECODE_INTEGER,
    BYTECODE_FLOAT,
    BYTECODE_STRING,
  } kind;
  int index; // of a register or an upvalue; a string's length
  union {
    int64_t integer;
    double number;
    const char *string;
  };
} bytecode_operand;

// `a` is a register; `x`, `y` and `z` are operands. A test jumps to `target` if it gives `flag`.
typedef enum {
  BYTECODE_MOVE,        // a = x
  BYTECODE_CLEAR,       // `count` registers from a = nil
  BYTECODE_SET_UPVALUE, // `upvalue` = x
  BYTECODE_GET,         // a = x[y]
  BYTECODE_SET,         // x[y] = z
  BYTECODE_NEW_TABLE,   // a = {}
  BYTECODE_SET_LIST,    // a[offset + 1], ... = the `count` registers after a, ...
  BYTECODE_SELF,        // a, a + 1 = x[y], x
  BYTECODE_ARITHMETIC,  // a = x `lua_op` y, a LUA_OP*; `flag`: Lua runs this x - 0 as x + 0
  BYTECODE_NOT,         // a = not x
  BYTECODE_LENGTH,      // a = #x
  BYTECODE_CLOSE,       // closes the upvalues of the registers from a
  BYTECODE_CLOSURE,     // a = the nested function `child`
  BYTECODE_JUMP,
  BYTECODE_COMPARE,  // tests x `lua_op` y: LUA_OPEQ, LUA_OPLT or LUA_OPLE
  BYTECODE_TEST,     // tests x
  BYTECODE_TEST_SET, // tests x, and if it jumps, a = x
  BYTECODE_CALL,     // `results` registers from a (-1: all) = a(the `count` registers after a, ...)
  BYTECODE_RETURN,   // the `count` registers from a, ...
  BYTECODE_VARARGS,  // `results` registers from a (-1: all) = the function's extra arguments
  BYTECODE_FOR_PREPARE,  // a to a + 2 hold the counter, limit and step; `target` is after the loop
  BYTECODE_FOR_TEST,     // leaves for `target`, or a + 3 = the counter
  BYTECODE_FOR_STEP,     // advances the counter and goes back to the test at `target`
  BYTECODE_EACH_PREPARE, // a to a + 3 hold a generic for's iterator, state, control and closing
                         // value
  BYTECODE_EACH_NEXT,    // leaves for `target`, or `results` registers from a + 4 = the next values
  BYTECODE_EACH_STEP,    // goes back to the EACH_NEXT at `target`
  BYTECODE_REFUSED,      // x is the message
} bytecode_op;

// In a set of registers, the one number that no register has stands for the extra arguments.
enum { BYTECODE_EXTRA_ARGUMENTS = 255 };

typedef struct {
  uint64_t words[4];
} bytecode_registers;

typedef struct {
  bytecode_op op;
  int a, count, line;
  union {
    int upvalue, offset, lua_op, child, results;
  };
  int target; // -1 if it never jumps
  bool flag;
  bool open; // the "..." above: all the results of the CALL or VARARGS just before
  bytecode_operand x, y, z;
  int opens; // the first of the locals that come into scope here, or -1

  // Set by bytecode_analyse.
  bytecode_registers live; // those that may be read from here on before they are written
  int loop_end;            // the last instruction of the loop that starts here, or -1; loops nest
} bytecode_instruction;

typedef struct {
  const char *name;
  int slot, from, to; // its register, from instruction `from` to just before `to`
} bytecode_local;

typedef struct {
  const char *name;
  bool in_register; // of the enclosing function; else `index` is one of that function's upvalues
  int index;
} bytecode_upvalue;

typedef struct bytecode_function {
  const char *file;   // as Lua's messages spell it
  const char *source; // the chunk name
  int line, param_count, register_count;
  bool has_varargs;
  int count, local_count, upvalue_count, child_count;
  bytecode_instruction *code;
  bytecode_local *locals;   // in the order that they come into scope
  bytecode_local **by_slot; // the same, by register first
  bytecode_upvalue *upvalues;
  struct bytecode_function *children;
} bytecode_function;

// Reads what lua_dump wrote. Malformed input abandons the kernel. In the result every register,
// upvalue and target is in range, and no instruction runs off the end.
bytecode_function *bytecode_read(ir_kernel *kernel, const void *bytes, size_t size,
                                 const char *file);

void bytecode_analyse(ir_kernel *kernel, bytecode_function *function);

// The registers that the instructions from `from` to `to` may write.
bytecode_registers bytecode_written(const bytecode_function *function, int from, int to);

// The name of the local in a register at an instruction, or NULL.
const char *bytecode_local_name(const bytecode_function *function, int slot, int at);

static inline bool bytecode_holds(const bytecode_registers *set, int slot) {
  return slot < 256 && (set->words[slot / 64] >> (slot % 64) & 1);
}

#endif
