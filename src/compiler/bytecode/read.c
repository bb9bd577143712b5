// The one file that knows Lua 5.4's binary chunks and opcodes.
#include "compiler/bytecode/bytecode.h"

#include <lua.h>
#include <string.h>

// clang-format off
typedef enum {
  OP_MOVE, OP_LOADI, OP_LOADF, OP_LOADK, OP_LOADKX, OP_LOADFALSE, OP_LFALSESKIP, OP_LOADTRUE,
  OP_LOADNIL, OP_GETUPVAL, OP_SETUPVAL, OP_GETTABUP, OP_GETTABLE, OP_GETI, OP_GETFIELD,
  OP_SETTABUP, OP_SETTABLE, OP_SETI, OP_SETFIELD, OP_NEWTABLE, OP_SELF, OP_ADDI, OP_ADDK, OP_SUBK,
  OP_MULK, OP_MODK, OP_POWK, OP_DIVK, OP_IDIVK, OP_BANDK, OP_BORK, OP_BXORK, OP_SHRI, OP_SHLI,
  OP_ADD, OP_SUB, OP_MUL, OP_MOD, OP_POW, OP_DIV, OP_IDIV, OP_BAND, OP_BOR, OP_BXOR, OP_SHL,
  OP_SHR, OP_MMBIN, OP_MMBINI, OP_MMBINK, OP_UNM, OP_BNOT, OP_NOT, OP_LEN, OP_CONCAT, OP_CLOSE,
  OP_TBC, OP_JMP, OP_EQ, OP_LT, OP_LE, OP_EQK, OP_EQI, OP_LTI, OP_LEI, OP_GTI, OP_GEI, OP_TEST,
  OP_TESTSET, OP_CALL, OP_TAILCALL, OP_RETURN, OP_RETURN0, OP_RETURN1, OP_FORLOOP, OP_FORPREP,
  OP_TFORPREP, OP_TFORCALL, OP_TFORLOOP, OP_SETLIST, OP_CLOSURE, OP_VARARG, OP_VARARGPREP,
  OP_EXTRAARG, OPCODE_COUNT
} opcode;
// clang-format on
_Static_assert(OPCODE_COUNT == 83, "Lua 5.4 has 83 opcodes");

enum { HEADER_BYTES = 32, MAX_NESTING = 220, EVENT_ADD = 6, MAX_WORDS = 1 << 20 };

typedef struct {
  ir_kernel *kernel;
  const unsigned char *at, *end;
  const char *file;
} reader;

// One function, between reading it and translating it.
typedef struct {
  reader *reader;
  bytecode_function *function;
  const unsigned char *words;
  int word_count, constant_count;
  bytecode_operand *constants;
  int *lines;
  int pc;
  int open_at; // the first register of the last call or `...` that kept all its results
} translator;

typedef struct {
  opcode op;
  int a, b, c, bx, ax;
  bool k;
} fields;

static void require(const reader *r, bool condition) {
  if (!condition)
    ir_fail(r->kernel, BASE_INVALID, "the kernel is not well-formed Lua 5.4 bytecode");
}

static const unsigned char *read_bytes(reader *r, size_t count) {
  require(r, count <= (size_t)(r->end - r->at));
  r->at += count;
  return r->at - count;
}

static int read_byte(reader *r) { return *read_bytes(r, 1); }

static int read_number(reader *r) {
  int number = 0, byte = 0;
  while (byte < 128) {
    require(r, number < 1 << 23);
    byte = read_byte(r);
    number = number << 7 | (byte & 127);
  }
  return number;
}

// A count of things that each take at least a byte.
static int read_count(reader *r) {
  int count = read_number(r);
  require(r, count <= r->end - r->at);
  return count;
}

static bytecode_operand read_string(reader *r) {
  int size = read_number(r);
  if (!size) return (bytecode_operand){.kind = BYTECODE_NIL, .string = NULL};
  const unsigned char *bytes = read_bytes(r, (size_t)size - 1);
  char *copy = memcpy(IR_NEW(r->kernel, char, size), bytes, (size_t)size - 1);
  return (bytecode_operand){.kind = BYTECODE_STRING, .index = size - 1, .string = copy};
}

static bytecode_operand read_constant(reader *r) {
  int tag = read_byte(r), type = tag & 15, subtype = tag >> 4;
  bytecode_operand constant = {.kind = BYTECODE_NIL};
  if (type == LUA_TSTRING) return read_string(r);
  if (type == LUA_TBOOLEAN) return (bytecode_operand){BYTECODE_BOOLEAN, .integer = subtype != 0};
  if (type == LUA_TNUMBER) {
    constant.kind = subtype ? BYTECODE_FLOAT : BYTECODE_INTEGER;
    memcpy(&constant.integer, read_bytes(r, 8), 8);
  }
  return constant;
}

static fields fields_at(const translator *t, int pc) {
  require(t->reader, pc < t->word_count);
  uint32_t word = 0;
  memcpy(&word, t->words + 4 * (size_t)pc, 4);
  return (fields){.op = (opcode)(word & 127),
                  .a = (int)(word >> 7 & 255),
                  .k = word >> 15 & 1,
                  .b = (int)(word >> 16 & 255),
                  .c = (int)(word >> 24),
                  .bx = (int)(word >> 15),
                  .ax = (int)(word >> 7)};
}

static bytecode_operand in_register(const translator *t, int index) {
  require(t->reader, index < t->function->register_count);
  return (bytecode_operand){.kind = BYTECODE_REGISTER, .index = index};
}

static bytecode_operand in_upvalue(const translator *t, int index) {
  require(t->reader, index < t->function->upvalue_count);
  return (bytecode_operand){.kind = BYTECODE_UPVALUE, .index = index};
}

static bytecode_operand constant_at(const translator *t, int index) {
  require(t->reader, index < t->constant_count);
  return t->constants[index];
}

static bytecode_operand immediate(int value, bool is_float) {
  if (is_float) return (bytecode_operand){.kind = BYTECODE_FLOAT, .number = value};
  return (bytecode_operand){.kind = BYTECODE_INTEGER, .integer = value};
}

// Appends an instruction that reaches `span` registers from `a`.
static bytecode_instruction *add(translator *t, bytecode_op op, int a, int span) {
  require(t->reader, span >= 0 && a + span <= t->function->register_count);
  bytecode_instruction *out = &t->function->code[t->function->count++];
  *out = (bytecode_instruction){
      .op = op, .a = a, .line = t->lines[t->pc], .target = -1, .opens = -1, .loop_end = -1};
  return out;
}

static bytecode_instruction *assign(translator *t, bytecode_op op, int a, bytecode_operand x) {
  bytecode_instruction *out = add(t, op, a, op == BYTECODE_SELF ? 2 : 1);
  out->x = x;
  return out;
}

static void refuse(translator *t, const char *message) {
  add(t, BYTECODE_REFUSED, 0, 0)->x = (bytecode_operand){BYTECODE_STRING, .string = message};
}

static void aim(translator *t, bytecode_instruction *out, int offset) {
  out->target = t->pc + 1 + offset;
  require(t->reader, out->target >= 0 && out->target < t->word_count);
}

static int jump_offset(fields jump) { return jump.ax - 0xffffff; }

// The metamethod instruction that follows has the operator and operands as they were written.
static void translate_binary(translator *t, fields in) {
  fields meta = fields_at(t, t->pc + 1);
  require(t->reader, meta.op >= OP_MMBIN && meta.op <= OP_MMBINK && meta.c >= EVENT_ADD &&
                         meta.c <= EVENT_ADD + LUA_OPSHR);
  bytecode_operand x = in_register(t, meta.a);
  bytecode_operand y = meta.op == OP_MMBIN    ? in_register(t, meta.b)
                       : meta.op == OP_MMBINI ? immediate(meta.b - 127, false)
                                              : constant_at(t, meta.b);
  bool flipped = meta.op != OP_MMBIN && meta.k;
  bytecode_instruction *out = assign(t, BYTECODE_ARITHMETIC, in.a, flipped ? y : x);
  out->y = flipped ? x : y;
  out->lua_op = meta.c - EVENT_ADD;
  out->flag = in.op == OP_ADDI && out->lua_op == LUA_OPSUB && y.integer == 0;
  t->pc++;
}

static void translate_test(translator *t, fields in) {
  bytecode_instruction *out = assign(t, BYTECODE_COMPARE, in.a, in_register(t, in.a));
  out->flag = in.k;
  if (in.op <= OP_LE) {
    out->lua_op = LUA_OPEQ + (int)(in.op - OP_EQ);
    out->y = in_register(t, in.b);
  } else if (in.op == OP_EQK) {
    out->y = constant_at(t, in.b);
  } else if (in.op <= OP_LEI) {
    out->lua_op = LUA_OPEQ + (int)(in.op - OP_EQI);
    out->y = immediate(in.b - 127, in.c);
  } else if (in.op <= OP_GEI) {
    out->lua_op = in.op == OP_GTI ? LUA_OPLT : LUA_OPLE;
    out->y = out->x;
    out->x = immediate(in.b - 127, in.c);
  } else {
    out->op = in.op == OP_TEST ? BYTECODE_TEST : BYTECODE_TEST_SET;
    if (in.op == OP_TESTSET) out->x = in_register(t, in.b);
  }
  aim(t, out, jump_offset(fields_at(t, ++t->pc)));
}

// `count` registers from `first` on; if it is negative, those up to the open call's results.
static bytecode_instruction *add_list(translator *t, bytecode_op op, int a, int first, int count) {
  bool open = count < 0;
  if (open) count = t->open_at > first ? t->open_at - first : 0;
  bytecode_instruction *out = add(t, op, a, first - a + count);
  out->count = count;
  out->open = open;
  return out;
}

static void translate_call(translator *t, fields in) {
  // A tail call is always followed by a return of all its results.
  int results = in.op == OP_TAILCALL ? -1 : in.c - 1;
  require(t->reader, in.a + results <= t->function->register_count);
  add_list(t, BYTECODE_CALL, in.a, in.a + 1, in.b - 1)->results = results;
  t->open_at = in.a;
}

static void translate_access(translator *t, fields in) {
  bool sets = in.op >= OP_SETTABUP;
  // Lua's four opcodes that set are in the order of the four that get.
  opcode like = sets ? (opcode)(in.op - OP_SETTABUP + OP_GETTABUP) : in.op;
  int table = sets ? in.a : in.b, key = sets ? in.b : in.c;
  bytecode_instruction *out = sets ? add(t, BYTECODE_SET, 0, 0) : add(t, BYTECODE_GET, in.a, 1);
  out->x = like == OP_GETTABUP ? in_upvalue(t, table) : in_register(t, table);
  out->y = like == OP_GETTABLE ? in_register(t, key)
           : like == OP_GETI   ? immediate(key, false)
                               : constant_at(t, key);
  if (sets) out->z = in.k ? constant_at(t, in.c) : in_register(t, in.c);
}

// Lua jumps to the end of the loop to call the iterator. Ours calls it at the top.
static void translate_generic_for(translator *t, fields in) {
  int call_pc = t->pc + 1 + in.bx;
  fields call = fields_at(t, call_pc);
  require(t->reader, call.op == OP_TFORCALL && call.a == in.a && call.c > 0);
  add(t, BYTECODE_EACH_PREPARE, in.a, 4)->line = t->lines[call_pc];
  bytecode_instruction *next = add(t, BYTECODE_EACH_NEXT, in.a, 4 + call.c);
  next->line = t->lines[call_pc];
  next->results = call.c;
  aim(t, next, in.bx + 2);
}

static void translate_other(translator *t, fields in) {
  switch (in.op) {
  case OP_MOVE: assign(t, BYTECODE_MOVE, in.a, in_register(t, in.b)); break;
  case OP_LOADI:
  case OP_LOADF:
    assign(t, BYTECODE_MOVE, in.a, immediate(in.bx - 0xffff, in.op == OP_LOADF));
    break;
  case OP_LOADK: assign(t, BYTECODE_MOVE, in.a, constant_at(t, in.bx)); break;
  case OP_LOADKX: assign(t, BYTECODE_MOVE, in.a, constant_at(t, fields_at(t, t->pc + 1).ax)); break;
  case OP_LOADFALSE:
  case OP_LFALSESKIP:
  case OP_LOADTRUE:
    assign(t, BYTECODE_MOVE, in.a,
           (bytecode_operand){BYTECODE_BOOLEAN, .integer = in.op == OP_LOADTRUE});
    if (in.op == OP_LFALSESKIP) aim(t, add(t, BYTECODE_JUMP, 0, 0), 1);
    break;
  case OP_LOADNIL: add_list(t, BYTECODE_CLEAR, in.a, in.a, in.b + 1); break;
  case OP_GETUPVAL: assign(t, BYTECODE_MOVE, in.a, in_upvalue(t, in.b)); break;
  case OP_SETUPVAL:
    assign(t, BYTECODE_SET_UPVALUE, in.a, in_register(t, in.a))->upvalue =
        in_upvalue(t, in.b).index;
    break;
  case OP_NEWTABLE: add(t, BYTECODE_NEW_TABLE, in.a, 1); break;
  case OP_SELF:
    assign(t, BYTECODE_SELF, in.a, in_register(t, in.b))->y =
        in.k ? constant_at(t, in.c) : in_register(t, in.c);
    break;
  case OP_UNM:
  case OP_BNOT: {
    bytecode_instruction *out = assign(t, BYTECODE_ARITHMETIC, in.a, in_register(t, in.b));
    out->y = out->x;
    out->lua_op = in.op == OP_UNM ? LUA_OPUNM : LUA_OPBNOT;
    break;
  }
  case OP_NOT: assign(t, BYTECODE_NOT, in.a, in_register(t, in.b)); break;
  case OP_LEN: assign(t, BYTECODE_LENGTH, in.a, in_register(t, in.b)); break;
  case OP_CLOSE: add(t, BYTECODE_CLOSE, in.a, 0); break;
  case OP_JMP: aim(t, add(t, BYTECODE_JUMP, 0, 0), jump_offset(in)); break;
  case OP_CALL:
  case OP_TAILCALL: translate_call(t, in); break;
  case OP_RETURN: add_list(t, BYTECODE_RETURN, in.a, in.a, in.b - 1); break;
  case OP_RETURN0:
  case OP_RETURN1: add_list(t, BYTECODE_RETURN, in.a, in.a, in.op == OP_RETURN1); break;
  case OP_FORPREP:
    aim(t, add(t, BYTECODE_FOR_PREPARE, in.a, 4), in.bx + 1);
    aim(t, add(t, BYTECODE_FOR_TEST, in.a, 4), in.bx + 1);
    break;
  case OP_FORLOOP: aim(t, add(t, BYTECODE_FOR_STEP, in.a, 4), -in.bx); break;
  case OP_SETLIST:
    require(t->reader, !in.k || fields_at(t, t->pc + 1).ax < MAX_WORDS);
    add_list(t, BYTECODE_SET_LIST, in.a, in.a + 1, in.b ? in.b : -1)->offset =
        in.c + (in.k ? 256 * fields_at(t, t->pc + 1).ax : 0);
    break;
  case OP_CLOSURE:
    require(t->reader, in.bx < t->function->child_count);
    add(t, BYTECODE_CLOSURE, in.a, 1)->child = in.bx;
    break;
  case OP_CONCAT:
    refuse(t, "a kernel cannot build strings; pass the pieces to print as separate arguments");
    break;
  case OP_TBC: refuse(t, "a kernel cannot use a <close> variable; use a plain local"); break;
  case OP_TFORPREP: translate_generic_for(t, in); break;
  case OP_TFORCALL: break;
  case OP_TFORLOOP: aim(t, add(t, BYTECODE_EACH_STEP, in.a, 4), -in.bx); break;
  case OP_VARARG:
    require(t->reader, t->function->has_varargs);
    add(t, BYTECODE_VARARGS, in.a, in.c ? in.c - 1 : 0)->results = in.c - 1;
    t->open_at = in.a;
    break;
  case OP_VARARGPREP:
  case OP_EXTRAARG: break;
  default: require(t->reader, false);
  }
}

// Returns, for each of Lua's instructions, the place of ours that begins it.
static int *translate(translator *t) {
  bytecode_function *function = t->function;
  int *places = IR_NEW(t->reader->kernel, int, t->word_count + 1), placed = 0, room = t->word_count;
  for (int pc = 0; pc < t->word_count; pc++) {
    opcode op = fields_at(t, pc).op;
    room += op == OP_FORPREP || op == OP_TFORPREP || op == OP_LFALSESKIP;
  }
  function->code = IR_NEW(t->reader->kernel, bytecode_instruction, room);
  for (; t->pc < t->word_count; t->pc++) {
    while (placed <= t->pc) places[placed++] = function->count;
    fields in = fields_at(t, t->pc);
    if (in.op >= OP_GETTABUP && in.op <= OP_SETFIELD)
      translate_access(t, in);
    else if (in.op >= OP_ADDI && in.op <= OP_SHR)
      translate_binary(t, in);
    else if (in.op >= OP_EQ && in.op <= OP_TESTSET)
      translate_test(t, in);
    else
      translate_other(t, in);
  }
  while (placed <= t->word_count) places[placed++] = function->count;
  require(t->reader, function->count && function->code[function->count - 1].op == BYTECODE_RETURN);
  for (bytecode_instruction *in = function->code; in < function->code + function->count; in++) {
    if (in->target < 0) continue;
    in->target = places[in->target] - (in->op == BYTECODE_FOR_STEP || in->op == BYTECODE_EACH_STEP);
    require(t->reader, in->target >= 0 && in->target < function->count);
  }
  return places;
}

// Lines are differences from the one before, or -128 for "the next of the absolute ones".
static void read_lines(translator *t) {
  reader *r = t->reader;
  int count = read_count(r), line = t->function->line;
  const signed char *steps = (const signed char *)read_bytes(r, (size_t)count);
  int absolutes = read_count(r);
  t->lines = IR_NEW(r->kernel, int, t->word_count);
  require(r, count == 0 || count == t->word_count);
  for (int pc = 0; pc < count; pc++) {
    if (steps[pc] == -128) {
      require(r, absolutes-- > 0 && read_number(r) == pc);
      line = read_number(r);
    } else {
      line += steps[pc];
    }
    t->lines[pc] = line;
  }
  require(r, absolutes == 0);
}

// A local's register is the number of locals in scope where it begins.
static void read_locals(translator *t, const int *places) {
  reader *r = t->reader;
  bytecode_function *function = t->function;
  int ends[256], depth = 0;
  function->local_count = read_count(r);
  function->locals = IR_NEW(r->kernel, bytecode_local, function->local_count);
  for (int i = 0; i < function->local_count; i++) {
    const char *name = read_string(r).string;
    int from = read_number(r), to = read_number(r);
    require(r, name && from <= to && to <= t->word_count);
    while (depth && ends[depth - 1] <= from) depth--;
    require(r, depth < function->register_count);
    function->locals[i] = (bytecode_local){name, depth, places[from], places[to]};
    ends[depth++] = to;
    bool in_scope = places[from] < places[to];
    if (in_scope && function->code[places[from]].opens < 0) function->code[places[from]].opens = i;
  }
}

static void read_function(reader *r, bytecode_function *function, const bytecode_function *parent,
                          int depth) {
  require(r, depth < MAX_NESTING);
  ir_check_stack(r->kernel);
  translator t = {.reader = r, .function = function};
  const char *source = read_string(r).string;
  function->source = source ? source : parent ? parent->source : "=?";
  function->file = r->file;
  function->line = read_number(r);
  read_number(r);
  function->param_count = read_byte(r);
  function->has_varargs = read_byte(r);
  function->register_count = read_byte(r);
  require(r, function->param_count <= function->register_count);
  t.word_count = read_count(r);
  if (t.word_count > MAX_WORDS)
    ir_fail(r->kernel, BASE_INVALID, "the kernel is too large; split it into several");
  t.words = read_bytes(r, 4 * (size_t)t.word_count);
  t.constant_count = read_count(r);
  t.constants = IR_NEW(r->kernel, bytecode_operand, t.constant_count);
  for (int i = 0; i < t.constant_count; i++) t.constants[i] = read_constant(r);
  function->upvalue_count = read_count(r);
  function->upvalues = IR_NEW(r->kernel, bytecode_upvalue, function->upvalue_count);
  for (int i = 0; i < function->upvalue_count; i++) {
    const unsigned char *bytes = read_bytes(r, 3);
    function->upvalues[i] = (bytecode_upvalue){"?", bytes[0], bytes[1]};
    require(r, !parent || bytes[1] < (bytes[0] ? parent->register_count : parent->upvalue_count));
  }
  function->child_count = read_count(r);
  function->children = IR_NEW(r->kernel, bytecode_function, function->child_count);
  for (int i = 0; i < function->child_count; i++)
    read_function(r, &function->children[i], function, depth + 1);
  read_lines(&t);
  read_locals(&t, translate(&t));
  int names = read_count(r);
  require(r, names <= function->upvalue_count);
  for (int i = 0; i < names; i++) {
    const char *name = read_string(r).string;
    if (name) function->upvalues[i].name = name;
  }
  bytecode_analyse(r->kernel, function);
}

bytecode_function *bytecode_read(ir_kernel *kernel, const void *bytes, size_t size,
                                 const char *file) {
  static const char signature[] = LUA_SIGNATURE "\x54\0\x19\x93\r\n\x1a\n\4\10\10";
  reader r = {kernel, bytes, (const unsigned char *)bytes + size, file};
  require(&r, memcmp(read_bytes(&r, HEADER_BYTES), signature, sizeof signature - 1) == 0);
  bytecode_function *function = IR_NEW(kernel, bytecode_function, 1);
  read_function(&r, function, NULL, 0);
  return function;
}
