// The compound types that have names.
#include "base/compound.h"

#include <string.h>

// A compound takes as many of these four fields as it has.
#define PARTS(dtype, compound, size)                                                               \
  {                                                                                                \
    {"x", {dtype, compound}, 0, 0}, {"y", {dtype, compound}, size, 0},                             \
        {"z", {dtype, compound}, 2 * (size), 0}, {"w", {dtype, compound}, 3 * (size), 0},          \
  }

static const base_field f32_parts[] = PARTS(BASE_F32, NULL, 4);
static const base_field f64_parts[] = PARTS(BASE_F64, NULL, 8);
static const base_field i32_parts[] = PARTS(BASE_I32, NULL, 4);

static const base_compound vectors[] = {
    {"vec2", "vec2", f32_parts, 8, BASE_F32, 2, 0, 2, false, false},
    {"vec3", "vec3", f32_parts, 12, BASE_F32, 3, 0, 3, false, false},
    {"vec4", "vec4", f32_parts, 16, BASE_F32, 4, 0, 4, false, false},
    {"vec2d", "vec2", f64_parts, 16, BASE_F64, 2, 0, 2, false, false},
    {"vec3d", "vec3", f64_parts, 24, BASE_F64, 3, 0, 3, false, false},
    {"vec4d", "vec4", f64_parts, 32, BASE_F64, 4, 0, 4, false, false},
    {"vec2i", "vec2", i32_parts, 8, BASE_I32, 2, 0, 2, false, false},
    {"vec3i", "vec3", i32_parts, 12, BASE_I32, 3, 0, 3, false, false},
    {"vec4i", "vec4", i32_parts, 16, BASE_I32, 4, 0, 4, false, false},
    {"quat", "quat", f32_parts, 16, BASE_F32, 4, 0, 4, false, false},
    {"quatd", "quat", f64_parts, 32, BASE_F64, 4, 0, 4, false, false},
};

static const base_field rows[][4] = {
    PARTS(BASE_COMPOUND, &vectors[0], 8),  PARTS(BASE_COMPOUND, &vectors[1], 12),
    PARTS(BASE_COMPOUND, &vectors[2], 16), PARTS(BASE_COMPOUND, &vectors[3], 16),
    PARTS(BASE_COMPOUND, &vectors[4], 24), PARTS(BASE_COMPOUND, &vectors[5], 32),
};

static const base_compound matrices[] = {
    {"mat2", "mat2", rows[0], 16, BASE_F32, 2, 0, 4, false, false},
    {"mat3", "mat3", rows[1], 36, BASE_F32, 3, 0, 9, false, false},
    {"mat4", "mat4", rows[2], 64, BASE_F32, 4, 0, 16, false, false},
    {"mat2d", "mat2", rows[3], 32, BASE_F64, 2, 0, 4, false, false},
    {"mat3d", "mat3", rows[4], 72, BASE_F64, 3, 0, 9, false, false},
    {"mat4d", "mat4", rows[5], 128, BASE_F64, 4, 0, 16, false, false},
};

const base_compound *base_compound_find(const char *name) {
  for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
    if (strcmp(name, vectors[i].name) == 0) return &vectors[i];
  for (size_t i = 0; i < sizeof matrices / sizeof *matrices; i++)
    if (strcmp(name, matrices[i].name) == 0) return &matrices[i];
  return NULL;
}

bool base_type_find(const char *name, base_type *out) {
  *out = base_type_of(BASE_COMPOUND);
  return base_dtype_find(name, &out->dtype) || (out->compound = base_compound_find(name));
}

const base_field *base_field_find(const base_compound *compound, const char *name) {
  for (int i = 0; i < compound->field_count; i++)
    if (strcmp(name, compound->fields[i].name) == 0) return &compound->fields[i];
  return NULL;
}
