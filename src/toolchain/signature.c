// Turns demangled C++ parameter lists into descriptions that arguments can be checked against.
#include "toolchain/signature.h"

#include "toolchain/nvrtc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUT_OF_MEMORY = -1 }; // a status of the demangler's

typedef struct {
  char *(*function)(const char *, char *, size_t *, int *);
  const char *symbol;
  char *text;
  int status;
} demangling;

static void *demangle(void *argument) {
  demangling *d = argument;
  d->text = d->function(d->symbol, NULL, NULL, &d->status);
  return NULL;
}

// The demangler takes up to 400 bytes of stack for each of the symbol's, which the host's thread
// may not have. So a long symbol gets a thread of its own.
static void demangle_safely(demangling *d) {
  enum { SHORT_SYMBOL = 128, STACK_BYTES = 8 << 20 };
  if (strlen(d->symbol) <= SHORT_SYMBOL) {
    demangle(d);
    return;
  }
  pthread_attr_t attributes;
  pthread_t thread;
  sigset_t all, before;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int code = pthread_create(&thread, &attributes, demangle, d);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  if (code == 0)
    pthread_join(thread, NULL);
  else
    d->status = OUT_OF_MEMORY;
}

// The C++ library is loaded only here, so that scripts with no C++ in them never pay for it.
char *tc_demangle(const char *symbol, base_error *error) {
  demangling d = {.symbol = symbol};
  if (strncmp(symbol, "_Z", 2) == 0) {
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    void *found = library ? dlsym(library, "__cxa_demangle") : NULL;
    if (!found) {
      base_fail(error, BASE_UNAVAILABLE, "cannot read C++ signatures: %s", dlerror());
      return NULL;
    }
    memcpy(&d.function, &found, sizeof d.function);
    demangle_safely(&d);
    dlclose(library);
  }
  if (!d.text && d.status != OUT_OF_MEMORY) d.text = strdup(symbol);
  if (!d.text) base_fail_memory(error);
  return d.text;
}

typedef struct {
  const char *start, *end;
} span;

static size_t length_of(span s) { return (size_t)(s.end - s.start); }

static bool drop_prefix(span *s, const char *prefix) {
  size_t length = strlen(prefix);
  if (length_of(*s) < length || memcmp(s->start, prefix, length) != 0) return false;
  s->start += length;
  return true;
}

static bool drop_suffix(span *s, const char *suffix) {
  size_t length = strlen(suffix);
  if (length_of(*s) < length || memcmp(s->end - length, suffix, length) != 0) return false;
  s->end -= length;
  return true;
}

// The '(' that matches the ')' at the end of `s`, or NULL.
static const char *last_list(span s) {
  if (s.end == s.start || s.end[-1] != ')') return NULL;
  int depth = 0;
  for (const char *at = s.end; at-- > s.start;) {
    depth += (*at == ')') - (*at == '(');
    if (depth == 0) return at;
  }
  return NULL;
}

static bool same_words(span s, const char *name) {
  for (;; s.start++, name++) {
    while (drop_prefix(&s, " ") || drop_prefix(&s, "(anonymous namespace)::")) continue;
    name += strspn(name, " ");
    if (s.start == s.end || *s.start != *name) return s.start == s.end && !*name;
  }
}

bool tc_is_named(const char *demangled, const char *name) {
  span s = {demangled, demangled + strlen(demangled)};
  drop_prefix(&s, "void ");
  const char *list = last_list(s);
  return same_words(s, name) || (list && same_words((span){s.start, list}, name));
}

// Each scalar type, and the stem of the vector types made of it.
static const struct {
  const char *name, *stem;
  base_dtype type;
} scalars[] = {
    {"signed char", "char", BASE_I8},
    {"char", NULL, BASE_I8},
    {"unsigned char", "uchar", BASE_U8},
    {"bool", NULL, BASE_U8},
    {"short", "short", BASE_I16},
    {"unsigned short", "ushort", BASE_U16},
    {"char16_t", NULL, BASE_U16},
    {"int", "int", BASE_I32},
    {"wchar_t", NULL, BASE_I32},
    {"unsigned int", "uint", BASE_U32},
    {"char32_t", NULL, BASE_U32},
    {"long", "long", BASE_I64},
    {"long long", "longlong", BASE_I64},
    {"unsigned long", "ulong", BASE_U64},
    {"unsigned long long", "ulonglong", BASE_U64},
    {"__half", "__half", BASE_F16},
    {"__nv_bfloat16", "__nv_bfloat16", BASE_BF16},
    {"float", "float", BASE_F32},
    {"double", "double", BASE_F64},
};

static bool equals(span s, const char *word) { return drop_prefix(&s, word) && s.start == s.end; }

// The number of elements in a scalar or vector type, or 0 for any other type.
static uint32_t read_elements(span s, base_dtype *type) {
  if (!drop_suffix(&s, "_16a")) drop_suffix(&s, "_32a");
  for (size_t i = 0; i < sizeof scalars / sizeof *scalars; i++) {
    span rest = s;
    *type = scalars[i].type;
    if (equals(s, scalars[i].name)) return 1;
    if (scalars[i].stem && drop_prefix(&rest, scalars[i].stem) && length_of(rest) == 1 &&
        *rest.start >= '1' && *rest.start <= '4')
      return (uint32_t)(*rest.start - '0');
  }
  return 0;
}

// Returns whether one of them was `const`.
static bool drop_qualifiers(span *s) {
  bool is_const = false;
  for (;;) {
    if (drop_suffix(s, " const"))
      is_const = true;
    else if (!drop_suffix(s, " volatile") && !drop_suffix(s, " restrict"))
      return is_const;
  }
}

// The element type for a C++ type that is not a plain number. CUDA's library has a versioned inner
// namespace, and cuFloatComplex is a float2.
static bool find_own_type(span s, base_dtype *own) {
  static const struct {
    const char *name;
    base_dtype type;
  } rows[] = {{"bool", BASE_BOOL},
              {"__nv_fp8_e4m3", BASE_E4M3},
              {"__nv_fp8_e5m2", BASE_E5M2},
              {"float2", BASE_C64},
              {"double2", BASE_C128},
              {"::complex<float>", BASE_C64},
              {"::complex<double>", BASE_C128}};
  span in_library = s;
  bool is_standard = drop_prefix(&in_library, "cuda::std::");
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    *own = rows[i].type;
    if (is_standard ? drop_suffix(&s, rows[i].name) : equals(s, rows[i].name)) return true;
  }
  return false;
}

static void describe_pointer(abi_formal *formal, span target) {
  formal->is_const = drop_qualifiers(&target);
  uint32_t count = read_elements(target, &formal->type);
  formal->kind = ABI_FORMAL_POINTER;
  formal->has_own = find_own_type(target, &formal->own);
  formal->indirect = length_of(target) > 0 && target.end[-1] == '*';
  formal->is_generic = equals(target, "void") || equals(target, "char");
  formal->typed = count > 0 && !formal->is_generic;
  formal->lanes = (uint8_t)(count > 1 ? count : 0);
  span rest = target;
  formal->takes_u8 = drop_prefix(&rest, "char") && base_dtypes[formal->type].size == 1;
  if (!formal->typed) return;
  uint32_t size = base_dtypes[formal->type].size * (count == 3 ? 1 : count);
  formal->align = size <= 16 || drop_suffix(&target, "_32a") ? size : 16;
}

static void describe_slot(abi_formal *formal, tc_slot slot, bool may_be_pointer) {
  if (slot.kind == TC_SLOT_ARRAY) formal->kind = ABI_FORMAL_BYTES;
  if (slot.kind == TC_SLOT_ARRAY || slot.kind == TC_SLOT_BITS) return;
  if (slot.kind == TC_SLOT_INTEGER && slot.size == sizeof(void *) && may_be_pointer) return;
  bool is_float = slot.kind == TC_SLOT_FLOAT;
  if (!base_dtype_with(is_float ? BASE_IEEE_FLOAT : BASE_SIGNED, slot.size, &formal->type)) return;
  formal->kind = ABI_FORMAL_NUMBER;
  formal->typed = is_float; // an integer's slot does not tell its sign
  if (!*formal->spelling)
    snprintf(formal->spelling, sizeof formal->spelling, "%s", base_dtypes[formal->type].name);
}

static void describe(abi_formal *formal, span type, tc_slot slot) {
  snprintf(formal->spelling, sizeof formal->spelling, "%.*s", (int)length_of(type), type.start);
  drop_qualifiers(&type);
  const char *array = memmem(type.start, length_of(type), " (*) [", 6);
  bool address = slot.size == sizeof(void *);
  if (address && (drop_suffix(&type, "*") || drop_suffix(&type, "&"))) {
    describe_pointer(formal, type);
  } else if (address && array && type.end[-1] == ']') {
    describe_pointer(formal, (span){type.start, array});
  } else if (equals(type, "bool") && slot.size == 1) {
    formal->kind = ABI_FORMAL_BOOLEAN;
  } else if (read_elements(type, &formal->type) == 1 &&
             base_dtypes[formal->type].size == slot.size) {
    formal->kind = ABI_FORMAL_NUMBER;
    formal->typed = true;
  } else {
    // A type that depends on a template's arguments is not spelled out, and could be anything.
    describe_slot(formal, slot, memmem(type.start, length_of(type), ">::", 3) != NULL);
  }
  if (formal->kind != ABI_FORMAL_BYTES) return;
  uint32_t count = read_elements(type, &formal->type);
  if (count * base_dtypes[formal->type].size == slot.size) formal->lanes = (uint8_t)count;
}

abi_formal tc_formal_of(const char *type, tc_slot slot) {
  abi_formal formal = {.kind = ABI_FORMAL_UNKNOWN, .size = slot.size, .align = 1};
  span spelling = {type, type + strlen(type)};
  describe(&formal, spelling, slot);
  bool is_small_float =
      formal.kind == ABI_FORMAL_BYTES && slot.size == 1 && find_own_type(spelling, &formal.type);
  if (is_small_float) {
    formal.kind = ABI_FORMAL_NUMBER;
    formal.typed = true;
  }
  return formal;
}

// Takes the first type off a comma-separated list.
static span take_type(span *list) {
  span type = {list->start, list->start};
  for (int depth = 0; type.end < list->end && (depth > 0 || *type.end != ','); type.end++)
    depth += (strchr("(<[{", *type.end) != NULL) - (strchr(")>]}", *type.end) != NULL);
  list->start = type.end;
  if (drop_prefix(list, ",")) drop_prefix(list, " ");
  return type;
}

// The text between the parentheses, provided that it lists `count` types.
static bool find_parameters(const char *demangled, int count, span *list) {
  span s = {demangled, demangled + strlen(demangled)};
  if (drop_prefix(&s, "void " TC_TYPE_PROBE "<")) drop_suffix(&s, ">()");
  drop_suffix(&s, " noexcept");
  const char *open = last_list(s);
  if (!open) return false;
  *list = (span){open + 1, s.end - 1};
  for (span rest = *list; rest.start < rest.end; count--) take_type(&rest);
  return count == 0;
}

void tc_spell_kernel_type(const char *demangled, int count, base_text *type) {
  span list;
  if (!find_parameters(demangled, count, &list)) return;
  base_text_add(type, "void (*)(");
  while (list.start < list.end)
    if (!drop_prefix(&list, "(anonymous namespace)::")) base_text_add_bytes(type, list.start++, 1);
  base_text_add(type, ")");
}

abi_signature *tc_signature_of(const char *demangled, const tc_slot *slots, int count,
                               base_error *error) {
  abi_signature *signature = calloc(1, sizeof *signature + (size_t)count * sizeof(abi_formal));
  if (!signature) {
    base_fail_memory(error);
    return NULL;
  }
  signature->count = count;
  span list;
  bool spelled = find_parameters(demangled, count, &list);
  for (int i = 0; i < count; i++) {
    abi_formal *formal = &signature->formals[i];
    *formal = (abi_formal){.kind = ABI_FORMAL_UNKNOWN, .size = slots[i].size, .align = 1};
    if (spelled)
      describe(formal, take_type(&list), slots[i]);
    else
      describe_slot(formal, slots[i], true);
    if (!*formal->spelling)
      snprintf(formal->spelling, sizeof formal->spelling, "%u bytes", formal->size);
  }
  return signature;
}
