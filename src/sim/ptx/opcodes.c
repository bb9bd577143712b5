// Reads an opcode and the words after it. A form that no row allows is refused, never guessed.
#include "sim/ptx/opcodes.h"

#include <string.h>

#define SCOPES "cta cluster gpu sys "
#define HINTS                                                                                      \
  "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate "           \
  "L2::64B L2::128B L2::256B "
#define PLACES "global shared shared::cta shared::cluster "
#define ACCESS PLACES SCOPES HINTS "local param param::func v2 v4 weak volatile relaxed mmio "
#define ATOMIC PLACES SCOPES "relaxed acquire release acq_rel noftz and or xor add inc dec min max "
#define BARRIER "cta sync arrive red popc and or aligned warp "
#define OPCODE(name, operands, types, modifiers, op)                                               \
  { name, operands, types, modifiers, NULL, SIM_FLOW_MIXES, op }

// Rows without operands are decoded by hand.
static const sim_opcode other_opcodes[] = {
    OPCODE("ld", NULL, SIM_VALUES, ACCESS "const param::entry acquire nc ca cg cs lu cv ",
           SIM_OP_LOAD),
    OPCODE("st", NULL, SIM_VALUES, ACCESS "release wb cg cs wt ", SIM_OP_STORE),
    OPCODE("bra", NULL, SIM_UNTYPED, "uni ", SIM_OP_BRANCH),
    OPCODE("ldu", NULL, SIM_VALUES, "global v2 v4 ", SIM_OP_LOAD),
    OPCODE("atom", NULL, SIM_VALUES, ATOMIC "exch cas v2 v4 ", SIM_OP_ATOMIC),
    OPCODE("red", NULL, SIM_VALUES, ATOMIC "v2 v4 ", SIM_OP_ATOMIC),
    OPCODE("call", NULL, SIM_UNTYPED, "uni ", SIM_OP_CALL),
    OPCODE("ret", "=", SIM_UNTYPED, "uni ", SIM_OP_RETURN),
    OPCODE("exit", "=", SIM_UNTYPED, "", SIM_OP_EXIT),
    OPCODE("trap", "=", SIM_UNTYPED, "", SIM_OP_TRAP),
    OPCODE("bar", NULL, SIM_UNTYPED | 1 << SIM_U32 | 1 << SIM_PRED, BARRIER, SIM_OP_BARRIER),
    OPCODE("barrier", NULL, SIM_UNTYPED | 1 << SIM_U32 | 1 << SIM_PRED,
           BARRIER "cluster wait release acquire relaxed ", SIM_OP_BARRIER),
    OPCODE("membar", "=", SIM_UNTYPED, "cta gl sys ", SIM_OP_FENCE),
    OPCODE("fence", "=", SIM_UNTYPED, SCOPES "sc acq_rel acquire release ", SIM_OP_FENCE),
    OPCODE("shfl", "t?p=tuuu", 1 << SIM_B32, "sync up down bfly idx ", SIM_OP_SHUFFLE),
    OPCODE("vote", "t=pu", 1 << SIM_B32 | 1 << SIM_PRED, "sync all any uni ballot ", SIM_OP_VOTE),
    OPCODE("match", "u?p=tu", SIM_INTEGERS_32_64, "sync all any ", SIM_OP_MATCH),
    OPCODE("redux", "t=tu", SIM_INTEGERS_32, "sync add min max and or xor ", SIM_OP_REDUX),
    OPCODE("activemask", "t=", 1 << SIM_B32, "", SIM_OP_SPECIAL),
    OPCODE("nanosleep", "=t", 1 << SIM_U32, "", SIM_OP_SLEEP),
    // Launches never overlap here, and there are no caches.
    OPCODE("griddepcontrol", NULL, SIM_UNTYPED, "wait launch_dependents ", SIM_OP_NOTHING),
    OPCODE("prefetch", NULL, SIM_UNTYPED, "global local L1 L2 L2::evict_last L2::evict_normal ",
           SIM_OP_NOTHING),
    OPCODE("prefetchu", NULL, SIM_UNTYPED, "L1 ", SIM_OP_NOTHING),
    {0},
};

static const char *const type_names[SIM_TYPE_COUNT] = {
    "",    "pred", "b8",  "b16",   "b32",   "b64", "u8",   "u16",   "u32",    "u64", "s8",
    "s16", "s32",  "s64", "u16x2", "s16x2", "f16", "bf16", "f16x2", "bf16x2", "f32", "f64"};

// In sim_mode's order.
static const char modes[] = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan lo ls hi hs wide "
                            "and or xor add min max inc dec exch cas popc up down bfly idx all any "
                            "uni ballot l r finite infinite number notanumber normal subnormal ";

// A word that is allowed but neither here nor a mode changes nothing in the simulator.
static const struct {
  const char *modifiers;
  uint32_t flags;
  uint8_t rounding, space;
} effects[] = {
    {"global const ", .space = SIM_GLOBAL},
    {"shared shared::cta shared::cluster ", .space = SIM_SHARED},
    {"local ", .space = SIM_LOCAL},
    {"param param::entry param::func ", .space = SIM_PARAM},
    {"rz rzi ", .rounding = SIM_TO_ZERO},
    {"rm rmi ", .rounding = SIM_DOWNWARD},
    {"rp rpi ", .rounding = SIM_UPWARD},
    {"rni rzi rmi rpi ", .flags = SIM_INTEGRAL},
    {"ftz ", .flags = SIM_FTZ},
    {"sat ", .flags = SIM_SAT},
    {"satfinite ", .flags = SIM_SATFINITE},
    {"relu ", .flags = SIM_RELU},
    {"NaN ", .flags = SIM_KEEP_NAN},
    {"cc ", .flags = SIM_CARRY},
    {"clamp ", .flags = SIM_CLAMP},
    {"shiftamt ", .flags = SIM_SHIFT_AMOUNT},
    {"to ", .flags = SIM_TO},
    {"volatile cv ", .flags = SIM_VOLATILE},
    {"relaxed acquire release acq_rel ", .flags = SIM_STRONG},
    {"release acq_rel ", .flags = SIM_RELEASE},
    {"cta ", .flags = SIM_BLOCK_SCOPE},
    {"aligned ", .flags = SIM_ALIGNED},
    {"arrive ", .flags = SIM_ARRIVE},
    {"red ", .flags = SIM_REDUCE},
    {"warp ", .flags = SIM_WARP},
    {"cluster ", .flags = SIM_CLUSTER},
    {"sync ", .flags = SIM_SYNC},
    {"v2 ", .flags = SIM_V2},
    {"v4 ", .flags = SIM_V4},
};

// A word's place in a list, from 1, or 0.
static int position(const char *list, const char *word, size_t length) {
  for (int place = 1; *list; place++) {
    const char *end = strchr(list, ' ');
    if ((size_t)(end - list) == length && !memcmp(list, word, length)) return place;
    list = end + 1;
  }
  return 0;
}

static bool spells(const char *name, const char *word, size_t length) {
  return length && *name == *word && !strncmp(name, word, length) && !name[length];
}

sim_type sim_find_type(const char *word, size_t length) {
  for (int type = SIM_PRED; type < SIM_TYPE_COUNT; type++)
    if (spells(type_names[type], word, length)) return (sim_type)type;
  return SIM_NO_TYPE;
}

static const sim_opcode *find_row(const char *name, size_t length, sim_type type) {
  const sim_opcode *const tables[] = {other_opcodes, sim_integer_opcodes, sim_float_opcodes};
  for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
    for (const sim_opcode *row = tables[i]; row->name; row++)
      if (spells(row->name, name, length) && row->types >> type & 1) return row;
  return NULL;
}

static void apply_word(sim_instr *instr, const char *word, size_t length) {
  int mode = position(modes, word, length);
  if (mode) *(instr->mode ? &instr->combine : &instr->mode) = (uint8_t)mode;
  for (size_t i = 0; !mode && i < sizeof effects / sizeof effects[0]; i++) {
    if (!position(effects[i].modifiers, word, length)) continue;
    instr->flags |= effects[i].flags;
    if (effects[i].rounding) instr->rounding = effects[i].rounding;
    if (effects[i].space) instr->space = effects[i].space;
  }
}

const sim_opcode *sim_read_opcode(const char *text, size_t length, sim_instr *instr) {
  enum { MAX_WORDS = 12 };
  struct {
    const char *text;
    size_t length;
  } modifiers[MAX_WORDS] = {{text, 0}};
  int count = 0;
  for (const char *end = text + length, *word = text; word <= end;) {
    const char *dot = memchr(word, '.', (size_t)(end - word));
    size_t size = (size_t)((dot ? dot : end) - word);
    sim_type type = count ? sim_find_type(word, size) : SIM_NO_TYPE;
    if (type ? instr->second_type : count == MAX_WORDS) return NULL;
    if (type)
      *(instr->type ? &instr->second_type : &instr->type) = (uint8_t)type;
    else
      modifiers[count].text = word, modifiers[count++].length = size;
    if (!dot) break;
    word = dot + 1;
  }
  const sim_opcode *row = find_row(text, modifiers[0].length, instr->type);
  if (!row) return NULL;
  for (int i = 1; i < count; i++) {
    if (!position(row->modifiers, modifiers[i].text, modifiers[i].length)) return NULL;
    apply_word(instr, modifiers[i].text, modifiers[i].length);
  }
  bool takes_two_types = (row->operands && strchr(row->operands, 'f')) || !strncmp(text, "dp", 2);
  if (takes_two_types != (instr->second_type > SIM_PRED)) return NULL;
  instr->op = (uint8_t)row->op;
  instr->bit_flow = (uint8_t)row->bit_flow;
  instr->scalar = row->scalar;
  return row;
}
