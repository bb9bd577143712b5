// The cpu device's own sorts of rows.
#ifndef DEVICES_CPU_SORT_ROWS_H
#define DEVICES_CPU_SORT_ROWS_H

#include "devices/cpu/sort/quick.h"

// Dense rows of 4-byte or 8-byte keys. No count is 0.
typedef struct {
  base_dtype type;
  char *keys;
  size_t rows, length;
  char *spare; // `spare_rows` more, where they are needed; at most so many threads then take rows
  size_t spare_rows;
} sort_matrix;

// Sorts each row in place, stably. Floats need spare rows.
void sort_rows(const sort_team *team, const sort_matrix *matrix, rt_sort_direction direction);

// Lists for each row, of up to 2^32 keys, the indices of the first `count` in their stable order.
// Row r's are raised by r * `row_step`. More than one and fewer than all need spare rows.
void sort_order_rows(const sort_team *team, const sort_matrix *matrix, rt_sort_direction direction,
                     uint64_t *places, size_t count, uint64_t row_step);

// Carries out a launch of an rt_sorter with the best steps that this processor has, and names them.
void sort_launch(cpu_pool *pool, const uint32_t *stop, const rt_launch *launch);
const char *sort_vectors(void);

#endif
