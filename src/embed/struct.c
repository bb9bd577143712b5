// The names by which a host knows struct types. Each is a `type` wherever "f32" is one.
#include "embed/embed.h"

#include "bind/struct.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// It is in the state's arena, so a description outlives the Lua that has the compound.
struct embed_struct {
  struct embed_struct *next;
  const char *name;
  const base_compound *compound;
  mw_field fields[];
};

static const embed_struct *find_by_name(const mw_state *state, const char *name) {
  const embed_struct *at = state->structs;
  while (at && strcmp(at->name, name) != 0) at = at->next;
  return at;
}

static bool find_type(const mw_state *state, const char *name, base_type *type) {
  if (base_type_find(name, type)) return true;
  const embed_struct *named = find_by_name(state, name);
  *type = (base_type){BASE_COMPOUND, named ? named->compound : NULL};
  return named;
}

base_type embed_check_type(lua_State *L, mw_state *state, const char *name, const char *whose) {
  base_type type = base_type_of(BASE_U8);
  if (!name || !find_type(state, name, &type))
    embed_refuse(L, state,
                 "unknown element type '%s'%s (there are %s; vec3, mat3, quat and the like; and "
                 "the names given to mw_struct_define)",
                 name ? name : "(null)", whose, base_dtype_names);
  return type;
}

static const char *keep_name(mw_state *state, const char *name) {
  return base_arena_string(&state->arena, name, strlen(name));
}

// Returns the name as it is kept, or NULL if out of memory. The recursion follows the struct's
// nesting. A later name for the same struct goes last, so that the first is the one described.
static const char *add_struct(mw_state *state, const char *name, const base_compound *compound) {
  embed_struct *made = base_arena_take(&state->arena, sizeof *made + (size_t)compound->field_count *
                                                                         sizeof *made->fields);
  if (!made || !(made->name = keep_name(state, name))) return NULL;
  made->compound = compound;
  for (int i = 0; i < compound->field_count; i++) {
    const base_field *field = &compound->fields[i];
    made->fields[i] = (mw_field){keep_name(state, field->name), embed_name_type(state, field->type),
                                 field->offset, field->length};
    if (!made->fields[i].name || !made->fields[i].type) return NULL;
  }
  embed_struct **last = &state->structs;
  while (*last) last = &(*last)->next;
  *last = made;
  return made->name;
}

const char *embed_name_type(mw_state *state, base_type type) {
  if (!type.compound || type.compound->class_name) return base_type_name(type);
  for (const embed_struct *at = state->structs; at; at = at->next)
    if (at->compound == type.compound) return at->name;
  char name[32];
  do snprintf(name, sizeof name, "struct %u", ++state->unnamed_structs);
  while (find_by_name(state, name));
  return add_struct(state, name, type.compound);
}

typedef struct {
  const char *name;
  const mw_field *fields;
  size_t count, size;
} define_job;

static base_field read_field(lua_State *L, mw_state *state, const define_job *job, size_t n) {
  const mw_field *field = &job->fields[n];
  if (!field->name)
    embed_refuse(L, state, "cannot define '%s': field %zu has no name", job->name, n);
  const char *whose = lua_pushfstring(L, " for the field '%s' of '%s'", field->name, job->name);
  base_type type = embed_check_type(L, state, field->type, whose);
  lua_pop(L, 1);
  size_t count = field->length ? field->length : 1, size = base_type_size(type);
  if (field->offset > job->size || count > (job->size - field->offset) / size)
    embed_refuse(L, state,
                 "cannot define '%s': the field '%s' has %zu of %s at offset %zu, which does not "
                 "fit the struct's %zu bytes",
                 job->name, field->name, count, field->type, field->offset, job->size);
  return (base_field){field->name, type, (uint32_t)field->offset, (uint32_t)field->length};
}

static void define(lua_State *L, mw_state *state, void *data) {
  const define_job *job = data;
  if (job->count < 1 || job->count > BASE_MAX_FIELDS)
    embed_refuse(L, state, "cannot define '%s': a struct has from 1 to %d fields, not %zu",
                 job->name, BASE_MAX_FIELDS, job->count);
  if (job->size < 1 || job->size > BASE_MAX_STRUCT_BYTES)
    embed_refuse(L, state, "cannot define '%s': a struct has from 1 to %d bytes, not %zu",
                 job->name, BASE_MAX_STRUCT_BYTES, job->size);
  base_field *fields = lua_newuserdatauv(L, job->count * sizeof *fields, 0);
  for (size_t n = 0; n < job->count; n++) fields[n] = read_field(L, state, job, n);
  base_type type, old;
  base_error error;
  if (!bind_make_struct(L, fields, (int)job->count, (uint32_t)job->size, &type, &error)) {
    base_fail(&error, error.status, "cannot define '%s': %s", job->name, error.message);
    embed_raise(L, state, &error);
  }
  if (find_type(state, job->name, &old)) {
    if (base_type_equal(old, type)) return;
    embed_refuse(L, state, "cannot define '%s': that is the name of another type", job->name);
  }
  if (add_struct(state, job->name, type.compound)) return;
  base_fail_memory(&error);
  embed_raise(L, state, &error);
}

mw_status mw_struct_define(mw_state *state, const char *name, const mw_field *fields,
                           size_t field_count, size_t size) {
  if (!state) return MW_INVALID;
  if (!name || !*name || !fields)
    return embed_fail(state, MW_INVALID, "mw_struct_define needs a name and fields");
  return embed_run(state, define, &(define_job){name, fields, field_count, size});
}

mw_status mw_struct_describe(mw_state *state, const char *name, const mw_field **fields,
                             size_t *field_count, size_t *size) {
  if (fields) *fields = NULL;
  if (field_count) *field_count = 0;
  if (size) *size = 0;
  mw_status status = embed_ready(state);
  if (status != MW_OK) return status;
  const embed_struct *named = name ? find_by_name(state, name) : NULL;
  if (!named)
    return embed_fail(state, MW_INVALID, "no struct has the name '%s'", name ? name : "(null)");
  if (fields) *fields = named->fields;
  if (field_count) *field_count = (size_t)named->compound->field_count;
  if (size) *size = named->compound->size;
  return MW_OK;
}
