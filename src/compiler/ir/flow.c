// Orders the blocks, and finds dominators and loops.
#include "compiler/ir/ir.h"

// Successors are visited last first, which keeps the order of the source where it can.
static void order_blocks(ir_kernel *kernel) {
  int total = kernel->block_count, depth = 0, place = total;
  ir_block **stack =
      (ir_block **)ir_scratch(kernel, (size_t)total, 2 * sizeof(ir_block *) + sizeof(int));
  ir_block **order = stack + total;
  int *visits = (int *)(order + total); // 0 until seen, then 1 + the successors taken
  for (int i = 0; i < total; i++) kernel->blocks[i]->id = i;
  stack[depth++] = kernel->blocks[0];
  visits[0] = 1;
  while (depth) {
    ir_block *block = stack[depth - 1];
    int left = ir_successor_count(block) - visits[block->id]++;
    if (left < 0) {
      order[--place] = stack[--depth];
    } else if (!visits[block->successors[left]->id]) {
      visits[block->successors[left]->id] = 1;
      stack[depth++] = block->successors[left];
    }
  }
  for (int i = 0; i < total; i++) {
    ir_block *block = kernel->blocks[i];
    for (int s = 0; !visits[i] && s < ir_successor_count(block); s++)
      if (visits[block->successors[s]->id]) ir_remove_edge(block, block->successors[s]);
  }
  kernel->block_count = total - place;
  for (int i = 0; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i] = order[place + i];
    block->id = i;
    block->dominator = block->loop = block->outer = NULL;
  }
}

// A dominator comes before what it dominates, so the later of two blocks can climb until they meet.
static ir_block *common_dominator(ir_block *a, ir_block *b) {
  while (a != b) {
    ir_block **later = a->id > b->id ? &a : &b;
    int floor = a->id > b->id ? b->id : a->id;
    *later = (*later)->shortcut->id >= floor ? (*later)->shortcut : (*later)->dominator;
  }
  return a;
}

// Two shortcuts of one length join into one, as the digits of a skew binary number do.
static void set_dominator(ir_block *block, ir_block *parent) {
  const ir_block *far = parent->shortcut;
  bool joins = parent->depth - far->depth == far->depth - far->shortcut->depth;
  block->dominator = parent;
  block->depth = parent->depth + 1;
  block->shortcut = joins ? far->shortcut : parent;
}

// In a reducible graph, back edges change no dominator, so one pass in order is enough.
static void find_dominators(ir_kernel *kernel) {
  kernel->blocks[0]->shortcut = kernel->blocks[0];
  for (int i = 1; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i], *common = NULL;
    for (int p = 0; p < block->predecessor_count; p++) {
      ir_block *other = block->predecessors[p];
      if (other->id < i) common = common ? common_dominator(common, other) : other;
    }
    if (common) set_dominator(block, common);
  }
  int *sizes = ir_scratch(kernel, (size_t)kernel->block_count, sizeof(int));
  for (int i = kernel->block_count - 1; i > 0; i--)
    sizes[kernel->blocks[i]->dominator->id] += sizes[i] + 1;
  // While children are being numbered, `leave` is the last number handed out below a block.
  kernel->blocks[0]->enter = kernel->blocks[0]->leave = 0;
  for (int i = 1; i < kernel->block_count; i++) {
    ir_block *block = kernel->blocks[i];
    block->enter = block->leave = block->dominator->leave + 1;
    block->dominator->leave += sizes[i] + 1;
  }
}

// A loop is what can reach a back edge without passing its header, found by walking backwards.
// Inner headers come later in the order, so going from the last finds each loop before those round
// it, and the walk takes a loop that it meets as one block.
static void find_loops(ir_kernel *kernel) {
  ir_block **stack =
      (ir_block **)ir_scratch(kernel, 2 * (size_t)kernel->block_count, sizeof(ir_block *));
  for (int i = kernel->block_count - 1; i >= 0; i--) {
    ir_block *header = kernel->blocks[i];
    int depth = 0;
    for (int p = 0; p < header->predecessor_count; p++)
      if (header->predecessors[p]->id >= i) stack[depth++] = header->predecessors[p];
    if (depth) header->loop = header;
    while (depth) {
      ir_block *block = stack[--depth];
      if (block->loop) {
        for (block = block->loop; block->outer;) block = block->outer;
        if (block == header) continue;
        block->outer = header;
      } else {
        block->loop = header;
      }
      for (int p = 0; p < block->predecessor_count; p++)
        if (block->predecessors[p]->id < block->id) stack[depth++] = block->predecessors[p];
    }
  }
}

void ir_analyse_flow(ir_kernel *kernel) {
  order_blocks(kernel);
  find_dominators(kernel);
  find_loops(kernel);
}

bool ir_dominates(const ir_block *a, const ir_block *b) {
  return a->enter <= b->enter && b->enter <= a->leave;
}

bool ir_in_loop(const ir_block *block, const ir_block *header) {
  const ir_block *loop = block->loop;
  while (loop && loop != header) loop = loop->outer;
  return loop != NULL;
}
