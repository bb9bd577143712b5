// The state that the parts of the PTX reader share. After a failure every token is the end of the
// text, so each loop stops by itself and only the first error is kept.
#ifndef SIM_PTX_PARSER_H
#define SIM_PTX_PARSER_H

#include "sim/ptx/opcodes.h"

typedef struct {
  enum {
    SIM_TOKEN_END,
    SIM_TOKEN_WORD,      // "ld.global.f32", "%tid.x"
    SIM_TOKEN_DIRECTIVE, // ".reg"
    SIM_TOKEN_INTEGER,
    SIM_TOKEN_SINGLE, // `value` has the bits
    SIM_TOKEN_DOUBLE,
    SIM_TOKEN_STRING,
    SIM_TOKEN_PUNCTUATION,
  } kind;
  const char *text;
  size_t length;
  uint64_t value;
  int line;
} sim_token;

typedef struct {
  enum {
    SIM_SYMBOL_REGISTER,
    SIM_SYMBOL_FAMILY, // %r<size>
    SIM_SYMBOL_VARIABLE,
    SIM_SYMBOL_FUNCTION,
    SIM_SYMBOL_LABEL,
    SIM_SYMBOL_TARGETS, // a .branchtargets list
  } kind;
  sim_token name;
  // A register's serial number, a variable's address or offset, or an index.
  uint64_t value, size;
  uint32_t flags; // a register's operand flags; a variable's instruction flags
  sim_space space;
  uint32_t depth, shadowed;
} sim_symbol;

// A .loc, which lies in code that was inlined at `parent` (from 1).
typedef struct {
  uint32_t file, line, parent;
} sim_location;

typedef struct {
  uint32_t function, variable;
  sim_shared_variable what;
} sim_shared_use;

typedef struct {
  sim_module *module;
  base_error *error;
  bool failed;
  sim_token token;
  const char *end, *name;

  BASE_ARRAY(sim_symbol) symbols;
  sim_map names; // a name's hash to its innermost symbol, from 1
  uint32_t depth, serial;

  sim_map constants, location_index, files;
  BASE_ARRAY(sim_location) locations; // until linking, an instruction's `line` is one of these
  BASE_ARRAY(const char *) file_names;
  BASE_ARRAY(sim_shared_use) shared_uses;
  uint32_t shared_count, most_entry_shared;

  // The function being read. Its registers are numbered as they are met.
  sim_function *function;
  sim_map registers;
  uint32_t register_count, location, param_top, entry_shared;
  sim_operand carry;
  BASE_ARRAY(struct sim_jump {
    sim_token label;
    uint32_t instr;
  })
  jumps; // whose labels are still to be found
} sim_parser;

// lexer.c
void sim_next_token(sim_parser *parser);
bool sim_at(const sim_parser *parser, const char *text);
bool sim_accept(sim_parser *parser, const char *text);
void sim_expect(sim_parser *parser, const char *text);
sim_token sim_expect_name(sim_parser *parser);
uint64_t sim_expect_integer(sim_parser *parser, uint64_t limit);
void sim_skip_past(sim_parser *parser, const char *text);
void sim_parse_fail(sim_parser *parser, const char *format, ...) BASE_PRINTF(2, 3);
void sim_parse_fail_memory(sim_parser *parser);
void sim_parse_map_set(sim_parser *parser, sim_map *map, uint64_t key, uint32_t value);
// The length of a token to show in a message.
int sim_shown_length(const sim_token *token);

// Passes on whether an allocation worked, and fails the parse if not.
static inline bool sim_allocated(sim_parser *parser, const void *result) {
  if (!result) sim_parse_fail_memory(parser);
  return result != NULL;
}

// symbols.c
void sim_declare(sim_parser *parser, sim_symbol symbol);
// The innermost symbol of a name, valid until the next declaration, or NULL.
const sim_symbol *sim_lookup(const sim_parser *parser, const char *name, size_t length,
                             bool family);
void sim_leave_scope(sim_parser *parser, uint32_t first_jump);
sim_operand sim_find_register(sim_parser *parser, const sim_token *name);
sim_operand sim_new_register(sim_parser *parser, sim_type type);
sim_operand sim_constant(sim_parser *parser, sim_type type, uint64_t bits);
// A number, with any sign, as the bits of `type`.
uint64_t sim_parse_number(sim_parser *parser, sim_type type);
// The address that a variable or a function stands for, in its own space.
uint64_t sim_symbol_address(sim_parser *parser, const sim_symbol *symbol);

// parse.c
void sim_parse_module(sim_parser *parser);

// decode.c
void sim_parse_instruction(sim_parser *parser);
void sim_emit(sim_parser *parser, sim_instr instr);

// flow.c: ranks the finished function's instructions and gives its registers their rows.
void sim_analyse(sim_parser *parser);

#endif
