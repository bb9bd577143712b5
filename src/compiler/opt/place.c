// Gives each tile of a kernel for the CPU its place in an array, which later tiles use again.
//
// A tile is known by its offset, and lives until the last use of that number. The tiles that phis
// and selects can exchange are a *pool*, with a slot for each that may be alive at once. A new one
// takes the first slot that no other holds, which may be known only at run time:
//
//   a = TILE                        a = 0
//   loop: b = PHI(a, c)             loop: b = PHI(0, c)
//         c = TILE, made from b           c = b == 0 ? size : 0
//
// Lives are intervals in the order of the blocks. They may be too long, and never too short.
#include "compiler/opt/pass.h"

enum { LINE = 16 }; // elements, so that each tile starts on a line of the cache

typedef struct tile tile;

// The first tile of a pool stands for it.
struct tile {
  ir_value *value;
  int start, end;
  tile *pool, *next; // in its pool

  ir_array *array;
  int last, slots; // `last` is the latest of their ends
  int64_t size, offset;
  tile *above; // the next pool by offset, of those that are alive
};

typedef struct {
  ir_kernel *kernel;
  tile *tiles;        // by id; `value` is NULL for any other value
  int *starts, *ends; // of the blocks
  ir_value **alive;   // see find_alive
} placer;

static tile *tile_of(const placer *p, const ir_value *value) {
  return p->tiles[value->id].value ? &p->tiles[value->id] : NULL;
}

static tile *pool_of(tile *t) {
  while (t->pool != t) t = t->pool = t->pool->pool;
  return t;
}

static void add_tile(placer *p, ir_value *value) {
  tile *t = &p->tiles[value->id];
  t->value = value;
  t->pool = t;
}

static void number_values(placer *p) {
  int at = 0;
  for (int i = 0; i < p->kernel->block_count; i++) {
    p->starts[i] = at++;
    for (ir_value *value = p->kernel->blocks[i]->first; value; value = value->next) {
      p->tiles[value->id].start = p->tiles[value->id].end = at++;
      if (value->op == IR_TILE) add_tile(p, value);
    }
    p->ends[i] = at++;
  }
}

static bool join_pools(placer *p) {
  bool changed = false;
  IR_EACH_VALUE(p->kernel, value) {
    for (int i = 0; (value->op == IR_PHI || value->op == IR_SELECT) && i < value->count; i++) {
      if (!tile_of(p, value->args[i])) continue;
      if (!tile_of(p, value)) add_tile(p, value);
      tile *a = pool_of(tile_of(p, value)), *b = pool_of(tile_of(p, value->args[i]));
      changed |= a != b;
      if (a->start < b->start)
        b->pool = a;
      else
        a->pool = b;
    }
  }
  return changed;
}

// A tile that is used in a loop, and made before it, lives through all of that loop.
static void outlast_loops(const placer *p, tile *t) {
  for (int i = 0; i < p->kernel->block_count; i++) {
    const ir_block *from = p->kernel->blocks[i];
    for (int s = 0; p->ends[i] > t->end && s < ir_successor_count(from); s++) {
      int header = p->starts[from->successors[s]->id];
      if (t->start < header && header < t->end) t->end = p->ends[i];
    }
  }
}

static void find_lives(placer *p) {
  IR_EACH_VALUE(p->kernel, user) {
    for (int i = 0; i < user->count; i++) {
      tile *t = tile_of(p, user->args[i]);
      int at =
          user->op == IR_PHI ? p->ends[user->block->predecessors[i]->id] : p->tiles[user->id].start;
      if (t && at > t->end) t->end = at;
    }
  }
  IR_EACH_VALUE(p->kernel, value) {
    tile *t = tile_of(p, value);
    if (!t) continue;
    outlast_loops(p, t);
    tile *pool = t->pool = pool_of(t);
    if (t->end > pool->last) pool->last = t->end;
    if (t == pool) continue;
    t->next = pool->next;
    pool->next = t;
  }
}

// Lists the others of a tile's pool that are alive where it is made, and returns how many.
static int find_alive(placer *p, const tile *made) {
  int count = 0;
  for (const tile *t = made->pool; t; t = t->next)
    if (t->start < made->start && made->start < t->end &&
        ir_dominates(t->value->block, made->value->block))
      p->alive[count++] = t->value;
  return count;
}

static void measure_pool(placer *p, tile *pool) {
  for (const tile *t = pool; t; t = t->next) {
    if (t->value->op != IR_TILE) continue;
    int slots = find_alive(p, t) + 1;
    int64_t size = (t->value->args[1]->integer + LINE - 1) / LINE * LINE;
    if (slots > pool->slots) pool->slots = slots;
    if (size > pool->size) pool->size = size;
    pool->array = t->value->args[0]->array;
  }
}

// Takes the lowest gap among the pools that are still alive.
static void place_pool(placer *p, tile **link, tile *pool) {
  int64_t count = pool->size * pool->slots;
  for (tile *other; (other = *link);) {
    if (other->last < pool->start) {
      *link = other->above;
      continue;
    }
    if (other->array == pool->array) {
      if (pool->offset + count <= other->offset) break;
      pool->offset = other->offset + other->size * other->slots;
    }
    link = &other->above;
  }
  pool->above = *link;
  *link = pool;
  if (pool->offset + count >= COMPILER_SMALL)
    ir_fail_at(p->kernel, BASE_COMPILE, pool->value->location, "too many tiles are kept at once");
  if (pool->offset + count > pool->array->count) pool->array->count = pool->offset + count;
}

// Whether none of the tiles that are alive is at that offset. It folds what it can, as it goes.
static ir_value *is_free(placer *p, ir_value *before, int count, ir_value *offset) {
  ir_value *all = ir_integer(p->kernel, IR_BOOL, true);
  for (int i = 0; i < count; i++)
    if (ir_same(ir_resolve(p->alive[i]), offset)) return ir_integer(p->kernel, IR_BOOL, false);
  for (int i = 0; i < count; i++) {
    if (ir_is_constant(ir_resolve(p->alive[i]))) continue;
    ir_value *differs = pass_insert(p->kernel, before, IR_NE, IR_BOOL, p->alive[i], offset);
    all = pass_insert(p->kernel, before, IR_AND, IR_BOOL, all, differs);
  }
  return all;
}

static ir_value *choose_slot(placer *p, const tile *made) {
  const tile *pool = made->pool;
  int count = find_alive(p, made);
  ir_value *chosen = ir_integer(p->kernel, IR_I64, pool->offset + count * pool->size);
  for (int slot = count - 1; slot >= 0; slot--) {
    ir_value *offset = ir_integer(p->kernel, IR_I64, pool->offset + slot * pool->size);
    ir_value *args[] = {is_free(p, made->value, count, offset), offset, chosen};
    if (ir_is_constant(args[0])) {
      if (args[0]->integer) chosen = offset;
      continue;
    }
    chosen = ir_new(p->kernel, IR_SELECT, IR_I64, 3, args);
    ir_insert(made->value->block, made->value, chosen);
  }
  return chosen;
}

bool pass_place_tiles(ir_kernel *kernel) {
  placer p = {kernel, IR_NEW(kernel, tile, kernel->value_count),
              IR_NEW(kernel, int, kernel->block_count), IR_NEW(kernel, int, kernel->block_count),
              IR_NEW(kernel, ir_value *, kernel->value_count)};
  number_values(&p);
  while (join_pools(&p)) continue;
  find_lives(&p);
  tile *lowest = NULL, **made = IR_NEW(kernel, tile *, kernel->value_count);
  int count = 0;
  IR_EACH_VALUE(kernel, value) {
    tile *t = tile_of(&p, value);
    if (value->op == IR_TILE) made[count++] = t;
    if (!t || t->pool != t) continue;
    measure_pool(&p, t);
    place_pool(&p, &lowest, t);
  }
  // find_alive needs their blocks, so none is removed until all have been chosen.
  for (int i = 0; i < count; i++) made[i]->value->replacement = choose_slot(&p, made[i]);
  for (int i = 0; i < count; i++) ir_remove(made[i]->value);
  return count > 0;
}
