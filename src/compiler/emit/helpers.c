// Puts in front of a kernel's text the helper functions that it uses, and no others.
#include "compiler/emit/emit.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static const char COMMON[] = {
#include "compiler/emit/helpers_common.inc.h"
};

enum { WORD_SLOTS = 1024, MAX_SECTIONS = 384 };

static const char MARK[] = "//@";

typedef struct {
  const char *text, *end;
  bool used;
} section;

typedef struct {
  section sections[MAX_SECTIONS];
  int count;
  struct {
    const char *text;
    size_t length;
    section *section;
  } words[WORD_SLOTS];
} catalogue;

static size_t word_slot(const catalogue *c, const char *word, size_t length) {
  size_t slot = XXH3_64bits(word, length) % WORD_SLOTS;
  while (c->words[slot].text &&
         (c->words[slot].length != length || memcmp(c->words[slot].text, word, length) != 0))
    slot = (slot + 1) % WORD_SLOTS;
  return slot;
}

static bool in_word(char c) {
  return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

// Lines of words that follow one another lead one section.
static void add_library(ir_kernel *kernel, catalogue *c, const char *text) {
  for (const char *at = strstr(text, MARK); at;) {
    if (c->count == MAX_SECTIONS)
      ir_fail(kernel, BASE_INVALID, "the compiler has too many helpers");
    section *added = &c->sections[c->count++];
    while (strncmp(at, MARK, strlen(MARK)) == 0) {
      for (at += strlen(MARK); *at == ' ';) {
        const char *word = ++at;
        while (in_word(*at)) at++;
        size_t length = (size_t)(at - word), slot = word_slot(c, word, length);
        c->words[slot].text = word;
        c->words[slot].length = length;
        c->words[slot].section = added;
      }
      at++;
    }
    added->text = at;
    at = strstr(at, MARK);
    added->end = at ? at : added->text + strlen(added->text);
  }
}

static void mark_used(catalogue *c, const char *at, const char *end) {
  for (; at < end; at++) {
    const char *word = at;
    while (at < end && in_word(*at)) at++;
    section *found =
        at - word > 2 ? c->words[word_slot(c, word, (size_t)(at - word))].section : NULL;
    if (!found || found->used) continue;
    found->used = true;
    mark_used(c, found->text, found->end);
  }
}

void emit_finish(emitter *e, const char *head, const char *basics, const char *const *libraries) {
  catalogue *c = IR_NEW(e->kernel, catalogue, 1);
  if (e->out->failed) ir_fail_memory(e->kernel);
  add_library(e->kernel, c, basics);
  add_library(e->kernel, c, COMMON);
  for (; *libraries; libraries++) add_library(e->kernel, c, *libraries);
  mark_used(c, e->out->data, e->out->data + e->out->length);
  base_text source = {0};
  base_text_add(&source, head);
  for (const section *s = c->sections; s < c->sections + c->count; s++) {
    if (!s->used) continue;
    if (e->kernel->request->listing && s->text[0] != '#') base_text_add(&source, "\n");
    base_text_add_bytes(&source, s->text, (size_t)(s->end - s->text));
  }
  base_text_add_bytes(&source, e->out->data, e->out->length);
  e->program->source = base_text_take(&source);
  if (!e->program->source) ir_fail_memory(e->kernel);
}
