// How `print` spells vectors, matrices and quaternions, which is as their classes do on the host.
#include "compiler/front/compound.h"

#include "compiler/front/parts.h"

#include <string.h>

static const char *const PART_NAMES[] = {"x", "y", "z", "w"};

// The start of its class's name, or NULL.
static const char *stem_of(front *f, front_value value) {
  static const char *const stems[][2] = {
      {"moonwarp.vector", "vec"}, {"moonwarp.matrix", "mat"}, {"moonwarp.quaternion", "quat"}};
  if (!front_is_table(f, value)) return NULL;
  front_value name = front_metamethod(f, value, "__name");
  for (size_t i = 0; name.kind == FRONT_STRING && i < sizeof stems / sizeof *stems; i++)
    if (strcmp(name.string, stems[i][0]) == 0) return stems[i][1];
  return NULL;
}

static const char *spell(front *f, front_value value, bool is_row, front_list *numbers) {
  const char *stem = stem_of(f, value), *text = "";
  if (!stem || (is_row && strcmp(stem, "vec") != 0)) return NULL;
  value = front_plain_row(f, value);
  int size = 0;
  for (; size < 4; size++) {
    front_value part = front_raw_get(f, value, front_string(PART_NAMES[size]));
    if (part.kind == FRONT_NIL) break;
    const char *own = NULL;
    if (strcmp(stem, "mat") == 0) {
      own = spell(f, part, true, numbers);
    } else if (front_is_number(part)) {
      own = part.ir->type == IR_I64 ? "%i" : "%f";
      numbers->values[numbers->count++] = part;
    }
    if (!own) return NULL;
    text = ir_format(f->kernel, "%s%s%s", text, size ? ", " : "", own);
  }
  return strcmp(stem, "quat") == 0 ? ir_format(f->kernel, "quat(%s)", text)
                                   : ir_format(f->kernel, "%s%d(%s)", stem, size, text);
}

const char *front_spell_compound(front *f, front_value value, front_list *numbers) {
  *numbers = (front_list){.values = IR_NEW(f->kernel, front_value, FRONT_MAX_SPELLED)};
  return spell(f, value, false, numbers);
}
