// Takes apart the values that threads exchange, and puts the results together.
#include "compiler/front/partwise.h"

#include <string.h>

static const char *const KEYS[] = {"x", "y", "z", "w"};

enum { MOST_FIELDS = sizeof KEYS / sizeof *KEYS };

// It asks for the class's name, so that a kernel with none of these does not load their modules.
static bool is_of_family(front *f, front_value value, const char *family) {
  front_value class = front_metatable(f, value);
  if (class.kind != FRONT_TABLE) return false;
  front_value name = front_raw_get(f, class, front_string("__name"));
  return name.kind == FRONT_STRING && strcmp(name.string, family) == 0;
}

// The `#` of a vector, a quaternion or a matrix; 0 if the value only has the name of one.
static int size_of(front *f, front_value value) {
  front_value length = front_length(f, value);
  bool is_size = front_is_constant(length) && length.ir->type == IR_I64 &&
                 length.ir->integer >= 2 && length.ir->integer <= MOST_FIELDS;
  return is_size ? (int)length.ir->integer : 0;
}

// A matrix's row at a run-time index has its parts only through __index.
static front_value field_of(front *f, front_value table, int field) {
  return f->state ? front_get(f, table, front_string(KEYS[field])) : table;
}

static void take_numbers(front *f, front_value vector, int size, const char *name,
                         front_list *numbers) {
  for (int i = 0; i < size && f->state; i++) {
    front_value part = field_of(f, vector, i);
    if (f->state && !front_is_number(part))
      front_refuse(f, "bad argument #1 to '%s' (its part '%s' is %s, not a number)", name, KEYS[i],
                   front_describe(f, part));
    numbers->values[numbers->count++] = part;
  }
}

front_list front_take_apart(front *f, front_value value, const char *name, front_layout *layout) {
  front_value held = front_if_present(value);
  bool is_matrix = is_of_family(f, held, "moonwarp.matrix");
  *layout = (front_layout){front_is_complex(f, held), 0, front_metatable(f, held),
                           front_of(FRONT_NIL, 0)};
  if (!layout->is_complex && !is_matrix && !is_of_family(f, held, "moonwarp.vector") &&
      !is_of_family(f, held, "moonwarp.quaternion"))
    return (front_list){0};
  value = front_present(f, value, "compute with");
  front_list numbers = {.values = IR_NEW(f->kernel, front_value, MOST_FIELDS * MOST_FIELDS)};
  if (layout->is_complex) {
    numbers.count = front_parts_of(f, value, numbers.values);
    return numbers;
  }
  int slot = front_hold(f, value); // as calling its metamethods may join paths
  layout->size = size_of(f, value);
  if (!is_matrix) take_numbers(f, value, layout->size, name, &numbers);
  for (int i = 0; is_matrix && i < layout->size && f->state; i++) {
    front_value row = field_of(f, value, i);
    if (!f->state) break;
    layout->row_class = front_metatable(f, row);
    front_hold(f, row);
    take_numbers(f, row, layout->size, name, &numbers);
  }
  front_release(f, slot);
  return numbers;
}

static front_value make(front *f, front_value class, int size, const front_value *fields) {
  front_object *made = front_new_object(f, FRONT_RECORD, size);
  made->metatable = class;
  for (int i = 0; i < size; i++) {
    made->keys[i] = front_string(KEYS[i]);
    made->values[i] = fields[i];
  }
  return front_of(FRONT_OBJECT, made->id);
}

front_value front_put_together(front *f, const front_layout *layout, const front_value *numbers) {
  if (layout->is_complex) return front_complex(f, numbers[0], numbers[1]);
  if (layout->row_class.kind == FRONT_NIL) return make(f, layout->class, layout->size, numbers);
  front_value rows[MOST_FIELDS];
  for (int i = 0; i < layout->size; i++, numbers += layout->size)
    rows[i] = make(f, layout->row_class, layout->size, numbers);
  return make(f, layout->class, layout->size, rows);
}
