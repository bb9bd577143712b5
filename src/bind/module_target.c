// Checks a buffer of compounds against the struct that a pointer of CUDA C++ points to.
#include "bind/module.h"

bool bind_needs_target(const abi_formal *formal, const rt_view *view) {
  return view->compound && formal->kind == ABI_FORMAL_POINTER && !formal->typed &&
         !formal->is_generic;
}

// What a field and the member of its name disagree in, or NULL.
static const char *push_difference(lua_State *L, const base_field *field, const tc_node *member) {
  const abi_formal *formal = &member->formal;
  if (field->offset != member->offset)
    return lua_pushfstring(L, "is at byte %d, and the struct's at byte %d", (int)field->offset,
                           (int)member->offset);
  if (formal->kind != ABI_FORMAL_NUMBER) return NULL;
  bool is_alike = base_field_size(field) == formal->size &&
                  base_dtypes[field->type.dtype].is_float == base_dtypes[formal->type].is_float;
  return is_alike ? NULL
                  : lua_pushfstring(L, "is of %s, and the struct's is %s",
                                    base_type_name(field->type), formal->spelling);
}

// The two may name or group their numbers differently, so only fields that share a name with a
// member are compared. A quaternion's are too, since C++ often has the real part first.
const char *bind_push_misfit(lua_State *L, const rt_view *view, const tc_node *nodes,
                             const tc_node *target) {
  const abi_formal *formal = &target->formal;
  if (formal->size == 0) return NULL;
  if (view->compound->size != formal->size)
    return lua_pushfstring(L, "whose elements have %d bytes; %s has %d", (int)view->compound->size,
                           formal->spelling, (int)formal->size);
  if (formal->align > 1 && view->memory && rt_view_address(view) % formal->align)
    return lua_pushfstring(L, "which is not aligned to %d bytes", (int)formal->align);
  for (uint32_t at = target->kind == TC_STRUCT ? target->inner : 0; at; at = nodes[at].next) {
    const tc_node *member = &nodes[at];
    const base_field *field = member->bits ? NULL : base_field_find(view->compound, member->name);
    const char *difference = field ? push_difference(L, field, member) : NULL;
    if (difference) return lua_pushfstring(L, "whose '%s' %s", field->name, difference);
  }
  return NULL;
}
