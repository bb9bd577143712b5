// What the tables that stand for one element share, so that they act as names of one Lua table.
//
// A *cell* belongs to a place in memory: an element, or a compound within one. It keeps the last
// value that a table wrote to each of its numbers, and when. A table shows that value if it is
// newer than the table's own reading, so a write costs the same however many tables there are.
//
// Tables reach a cell through its *link*. An assignment that replaces the element moves the link to
// a detached copy of the cell. The cell itself stays, for the cell around it and for later reads.
//
//   local p, v = ps[0], ps[0].pos     p -> link -> cell(0)    v -> link -> cell(0.pos)
//   p.pos = w                         p -> link -> cell(0)    v -> link -> copy of cell(0.pos)
#ifndef BIND_ELEMENT_CELL_H
#define BIND_ELEMENT_CELL_H

#include "bind/struct.h"

// The tables of a kernel's threads read memory at each use, and have cells apart from the host's.
typedef struct {
  const rt_memory *memory; // only to tell places apart
  uint64_t offset;
  const base_compound *type;
  bool is_in_kernel;
} bind_place;

// A userdata. Field n's user value is its cell if it is a compound; or, if it is an array and the
// cell is detached, a string of its bytes.
typedef struct bind_cell {
  bind_place place;
  bool is_detached;
  uint64_t stored_at; // when it was last copied to another element, as `time` is counted; or 0
  struct {
    uint64_t time; // the state's element_writes; 0 if it has not been written
    union {
      base_element value;
      struct bind_cell *inner; // of a compound: the same as its user value
    };
  } written[]; // by field
} bind_cell;

// Each pushes the cell of a place. If it has none, the first makes one, and the second pushes nil.
bind_cell *bind_push_cell(lua_State *L, bind_place place);
bind_cell *bind_push_cell_if_any(lua_State *L, bind_place place);
// Pushes the link of the cell at `index`: a userdata whose user value is the cell.
void bind_push_link(lua_State *L, int index);

// Gives the tables of a detached cell to the cell of its place, which has just been replaced.
// To a detached element that it is a field of, it has then moved.
void bind_reattach_cell(lua_State *L, int detached, int cell);
// Sets `stored_at` in a cell and in those within it.
void bind_note_stored(bind_cell *cell, uint64_t time);

// An assignment to a place, whose memory has been written by now if it has any.
typedef struct {
  uint64_t time;
  // The bytes before and after. The first is needed only in a kernel, or for a type with arrays.
  const char *before, *after;
  bool detaches; // false if the element was assigned to itself
} bind_replacement;

// Tells the cells in and of a place. `cell` is the stack index of the place's own, or else 0.
void bind_replace_cells(lua_State *L, bind_place place, int cell, bind_replacement change);

// The place of a compound field, or of the first element of an array of compounds.
static inline bind_place bind_place_of(bind_place outer, const base_field *field) {
  outer.offset += field->offset;
  outer.type = field->type.compound;
  return outer;
}

#endif
