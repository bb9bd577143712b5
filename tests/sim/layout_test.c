// The search for the element at an address, against a list of every element, for random strides.
#include "sim/layout.h"

#include "cuda/check.h"

enum { RANK = 3, SIZE = 2, MOST_BYTES = 512, LOW = 4096 };

static int pick(uint64_t *seed, int count) {
  *seed = *seed * 6364136223846793005u + 1442695040888963407u;
  return (int)((*seed >> 33) % (uint64_t)count);
}

static int64_t offset_of(const sim_view *view, const int64_t *indices) {
  int64_t offset = 0;
  for (int axis = 0; axis < RANK; axis++) {
    int64_t stride = view->strides[axis];
    offset += (indices[axis] - (stride < 0 ? view->shape[axis] - 1 : 0)) * stride;
  }
  return offset;
}

static void check_view(const sim_view *view) {
  bool is_held[MOST_BYTES] = {0};
  int64_t at[RANK];
  for (at[0] = 0; at[0] < view->shape[0]; at[0]++)
    for (at[1] = 0; at[1] < view->shape[1]; at[1]++)
      for (at[2] = 0; at[2] < view->shape[2]; at[2]++) is_held[offset_of(view, at)] = true;
  sim_layout layout = sim_layout_of(view);
  for (uint64_t offset = 0; offset < view->size; offset += SIZE) {
    sim_element element = sim_element_at(view, LOW + offset);
    NEED(sim_layout_covers(&layout, offset, SIZE) == is_held[offset]);
    NEED((element.is_exact && !element.excess) == is_held[offset]);
    NEED(!element.is_exact || offset_of(view, element.indices) == (int64_t)offset);
  }
}

int main(void) {
  uint64_t seed = 1;
  for (int round = 0; round < 20000; round++) {
    sim_view view = {.address = LOW, .size = SIZE, .type = BASE_U16, .has_strides = true};
    for (int axis = 0; axis < RANK; axis++) {
      view.shape[axis] = 1 + pick(&seed, 4);
      view.strides[axis] = (int64_t)SIZE * (pick(&seed, 41) - 20);
      view.size += (size_t)(llabs(view.strides[axis]) * (view.shape[axis] - 1));
    }
    check_view(&view);
  }
  return failures > 0;
}
