// Reads the assembler's remarks from NVRTC's log, and finds their lines. A cubin lists the
// addresses of its spills, and has a table from addresses to lines of PTX, whose .loc directives
// then give the lines of Lua.
#include "toolchain/remarks.h"

#include "toolchain/filenames.h"
#include "toolchain/ptx_token.h"
#include "toolchain/resources.h"

#include <stdlib.h>
#include <string.h>

// --- The log ---

static struct tc_reason find_reason(const char *log, const char *before) {
  const char *text = strstr(log, before);
  if (!text) return (struct tc_reason){0};
  text += strlen(before);
  text += strspn(text, "; ");
  size_t length = strcspn(text, "\n");
  const char *function = memmem(text, length, " in the function '", strlen(" in the function '"));
  if (!function) function = memmem(text, length, " for the function", strlen(" for the function"));
  if (function) length = (size_t)(function - text);
  return (struct tc_reason){text, (int)length - (length && text[length - 1] == '.')};
}

static long number_after(const char *text, const char *words) {
  const char *found = strstr(text, words);
  return found ? strtol(found + strlen(words), NULL, 10) : 0;
}

tc_remarks tc_read_remarks(const tc_cuda_code *code, const char *entry) {
  static const char heading[] = "Function properties for ";
  tc_remarks found = {.serialised = find_reason(code->log, "instructions are serialized due to"),
                      .ignored = find_reason(code->log, "'setmaxnreg' ignored")};
  for (const char *at = code->log; (at = strstr(at, heading));) {
    at += strlen(heading);
    if (strncmp(at, entry, strlen(entry)) != 0 || at[strlen(entry)] != '\n') continue;
    found.stored_bytes = number_after(at, "stack frame,");
    found.loaded_bytes = number_after(at, "spill stores,");
  }
  return found;
}

// --- From PTX to Lua ---

typedef struct {
  long file, line;
} place;

// It goes through a kernel's PTX a line at a time.
typedef struct {
  const char *text; // of the line, from its first word
  size_t number;    // of the line, from 1
  place place;      // in Lua; its line is 0 until the first .loc
  uint64_t ours;    // a bit for each file, by its number, that is a module of Moonwarp's
} cursor;

static long number_at(tc_token *token) {
  *token = tc_next(*token);
  return strtol(token->text, NULL, 10);
}

static const char *in_line(const char *line, const char *words) {
  return memmem(line, strcspn(line, "\n"), words, strlen(words));
}

// What is inlined is C++, and counts as the line of Lua that called it. Deeper calls follow that.
static void read_loc(cursor *c) {
  const char *inlined = in_line(c->text, "inlined_at");
  tc_token token = tc_next((tc_token){inlined ? inlined : c->text, 0});
  long file = number_at(&token), line = number_at(&token);
  bool is_ours = file >= 0 && file < 64 && c->ours >> file & 1;
  if (line > 0 && !is_ours && (!inlined || file == c->place.file)) c->place = (place){file, line};
}

static bool advance(cursor *c) {
  const char *end = strchr(c->text, '\n');
  if (!end) return false;
  c->text = end + 1 + strspn(end + 1, " \t");
  c->number++;
  if (!strncmp(c->text, ".loc", 4) && (c->text[4] == '\t' || c->text[4] == ' ')) read_loc(c);
  return true;
}

// The token before the name of the first file that is declared after `text`, or an empty one.
static tc_token next_file(const char *text, long *number) {
  const char *line = strstr(text, ".file\t");
  if (!line) return (tc_token){0};
  tc_token token = tc_next((tc_token){line, 0});
  *number = number_at(&token);
  return token;
}

// At the first .loc of the kernel, which is the line that defines it.
static cursor enter(const char *ptx, const char *entry) {
  cursor c = {.text = ptx, .number = 1};
  long file = 0;
  for (tc_token t = {ptx, 0}; (t = next_file(t.text, &file)).text;)
    if (file >= 0 && file < 64 && tc_starts(tc_next(t), "\"moonwarp/"))
      c.ours |= UINT64_C(1) << file;
  while (advance(&c)) {
    const char *word = in_line(c.text, ".entry ");
    if (word && tc_is(tc_next((tc_token){word, (int)strlen(".entry")}), entry)) break;
  }
  c.place = (place){0};
  while (!c.place.line && advance(&c)) continue;
  return c;
}

static void spell(const char *ptx, place at, base_text *out) {
  long file = 0;
  for (tc_token t = {ptx, 0}; (t = next_file(t.text, &file)).text;) {
    if (file != at.file) continue;
    tc_read_literal(tc_next(t).text, out);
    base_text_printf(out, ":%ld", at.line);
    return;
  }
  base_text_add(out, "?:?");
}

void tc_place_instruction(const tc_cuda_code *code, const char *entry, const char *opcode,
                          base_text *out) {
  cursor start = enter(code->ptx, entry), c = start;
  bool found = false;
  while (!found && advance(&c)) found = in_line(c.text, opcode);
  spell(code->ptx, found ? c.place : start.place, out);
}

// --- From addresses to PTX: a line table of DWARF 2 ---

typedef struct {
  const uint8_t *at, *end;
} reader;

// Past the end there are zeros.
static uint64_t read_bytes(reader *r, int count) {
  uint64_t value = 0;
  for (int i = 0; i < count && r->at < r->end; i++) value |= (uint64_t)*r->at++ << 8 * i;
  return value;
}

static uint64_t read_leb(reader *r, bool is_signed) {
  uint64_t value = 0, byte = 0x80;
  int shift = 0;
  for (; byte & 0x80 && shift < 63; shift += 7)
    value |= ((byte = read_bytes(r, 1)) & 0x7f) << shift;
  return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static void skip(reader *r, uint64_t count) {
  r->at = count < (uint64_t)(r->end - r->at) ? r->at + count : r->end;
}

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1 };

typedef struct {
  reader program;
  uint64_t address, line;
  uint64_t step, line_base, line_range, opcode_base;
  reader operand_counts;
} line_table;

static line_table open_table(const void *cubin) {
  size_t size = 0;
  const uint8_t *bytes = tc_cubin_section(cubin, ".nv_debug_line_sass", "", &size);
  reader r = {bytes, bytes + size};
  skip(&r, sizeof(uint32_t));
  uint64_t version = read_bytes(&r, 2), header_bytes = read_bytes(&r, 4);
  line_table table = {.program = r, .line = 1, .step = read_bytes(&r, 1)};
  skip(&r, 1);
  table.line_base = (uint64_t)(int8_t)read_bytes(&r, 1);
  table.line_range = read_bytes(&r, 1);
  table.opcode_base = read_bytes(&r, 1);
  table.operand_counts = r;
  skip(&table.program, version <= 3 && table.line_range ? header_bytes : UINT64_MAX);
  return table;
}

// Moves to the next row of the first sequence, or returns false.
static bool next_row(line_table *t) {
  reader *r = &t->program;
  while (r->at < r->end) {
    uint64_t opcode = read_bytes(r, 1);
    if (opcode >= t->opcode_base) {
      t->address += (opcode - t->opcode_base) / t->line_range * t->step;
      t->line += t->line_base + (opcode - t->opcode_base) % t->line_range;
      return true;
    }
    switch (opcode) {
    case COPY: return true;
    case ADVANCE_PC: t->address += read_leb(r, false) * t->step; break;
    case ADVANCE_LINE: t->line += read_leb(r, true); break;
    case CONST_ADD_PC: t->address += (255 - t->opcode_base) / t->line_range * t->step; break;
    case FIXED_ADVANCE_PC: t->address += read_bytes(r, 2); break;
    case EXTENDED: {
      uint64_t length = read_leb(r, false);
      bool ends = read_bytes(r, 1) == END_SEQUENCE;
      skip(r, ends ? UINT64_MAX : length - 1);
      if (ends) return true;
      break;
    }
    default: {
      reader count = t->operand_counts;
      skip(&count, opcode - 1);
      for (uint64_t n = read_bytes(&count, 1); n > 0; n--) read_leb(r, false);
    }
    }
  }
  return false;
}

// Counts the kernel's spills by their lines of PTX, which are below `lines`. False if out of
// memory.
static bool count_spills(const void *cubin, const char *entry, uint32_t *counts, size_t lines) {
  size_t size = 0;
  tc_cubin_section(cubin, ".text.", entry, &size);
  size_t instructions = size / TC_INSTRUCTION_BYTES, next = 0;
  bool *spills = calloc(instructions + 1, sizeof *spills);
  if (!spills) return false;
  tc_cubin_spills(cubin, entry, spills, instructions);
  line_table table = open_table(cubin);
  for (uint64_t line = 0; next_row(&table); line = table.line)
    for (; next < instructions && next < table.address / TC_INSTRUCTION_BYTES; next++)
      if (line < lines) counts[line] += spills[next];
  free(spills);
  return true;
}

typedef struct {
  place place;
  uint32_t count;
} tally;

static int by_place(const void *first, const void *second) {
  const place *a = first, *b = second;
  if (a->file != b->file) return a->file < b->file ? -1 : 1;
  return (a->line > b->line) - (a->line < b->line);
}

static place busiest(cursor c, const uint32_t *counts, tally *tallies) {
  tally best = {c.place, 0};
  size_t count = 0;
  while (advance(&c))
    if (counts[c.number]) tallies[count++] = (tally){c.place, counts[c.number]};
  qsort(tallies, count, sizeof *tallies, by_place);
  for (size_t i = 0; i < count; i++) {
    if (i && by_place(&tallies[i], &tallies[i - 1]) == 0) tallies[i].count += tallies[i - 1].count;
    if (tallies[i].count > best.count) best = tallies[i];
  }
  return best.place;
}

void tc_place_spills(const tc_cuda_code *code, const char *entry, base_text *out) {
  size_t lines = 2;
  for (const char *at = code->ptx; (at = strchr(at, '\n')); at++) lines++;
  uint32_t *counts = calloc(lines, sizeof *counts);
  tally *tallies = calloc(lines, sizeof *tallies);
  cursor start = enter(code->ptx, entry);
  bool counted = counts && tallies && count_spills(code->cubin, entry, counts, lines);
  spell(code->ptx, counted ? busiest(start, counts, tallies) : start.place, out);
  free(tallies);
  free(counts);
}
