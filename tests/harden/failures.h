// Runs each section of everything.lua with each allocation or driver call failing in turn.
#ifndef HARDEN_FAILURES_H
#define HARDEN_FAILURES_H

// What Lua says when it has no memory to grow a stack.
#define LUA_STACK_WORDS "stack overflow"

// A kind of thing that can fail. `fail_at` is as heap_fail_at.
typedef struct {
  const char *name;
  long (*fail_at)(long n);
  const char *words[2]; // the error must hold one
  long most;            // tries for each section, spread evenly, unless HARDEN_ALL is set
} failure;

// Returns how many checks failed. HARDEN_ONLY narrows it to sections with those words in the name.
int fail_in_turn(const char *device, const failure *kind);

#endif
