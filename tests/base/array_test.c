// The growing array: items survive growth, growth is rare, and a failure changes nothing.
#include "base/array.h"
#include "cuda/check.h"

typedef struct {
  int key;
  char rest[9];
} item;

static void pushes(void) {
  BASE_ARRAY(item) list = {0};
  int growths = 0;
  for (int i = 0; i < 10000; i++) {
    uint32_t before = list.capacity;
    item *added = BASE_PUSH(list);
    NEED(added && added == &list.items[i] && added->key == 0 && added->rest[8] == 0);
    added->key = i;
    added->rest[8] = 1;
    growths += list.capacity != before;
  }
  CHECK(list.count == 10000 && growths <= 14);
  for (int i = 0; i < 10000; i++) NEED(list.items[i].key == i);
  list.count--;
  const item *reused = BASE_PUSH(list);
  CHECK(reused && reused->key == 0 && reused->rest[8] == 0);
  free(list.items);
}

static void appends(void) {
  BASE_ARRAY(int) list = {0};
  int next = 0;
  for (int i = 0; i < 100; i++) NEED(BASE_APPEND(list, next++));
  CHECK(next == 100 && list.count == 100 && list.items[0] == 0 && list.items[99] == 99);
  free(list.items);
}

static void reserves(void) {
  BASE_ARRAY(short) list = {0};
  CHECK(BASE_RESERVE(list, 0) && !list.items);
  NEED(BASE_RESERVE(list, 1000) && list.count == 0 && list.capacity >= 1000);
  const short *place = list.items;
  for (short i = 0; i < 1000; i++) NEED(BASE_APPEND(list, i));
  CHECK(list.items == place);
  uint32_t capacity = list.capacity;
  CHECK(!BASE_RESERVE(list, (size_t)UINT32_MAX + 1) && !BASE_RESERVE(list, SIZE_MAX));
  CHECK(list.items == place && list.capacity == capacity && list.items[999] == 999);
  free(list.items);
}

static void in_an_arena(void) {
  base_arena arena = {0};
  BASE_ARRAY(int) list = {0};
  NEED(base_array_reserve(&arena, &list.items, &list.capacity, 1, sizeof(int)));
  list.items[list.count++] = 7;
  const int *before = list.items;
  NEED(base_array_reserve(&arena, &list.items, &list.capacity, 5000, sizeof(int)));
  CHECK(list.items != before && *before == 7 && list.items[0] == 7 && list.items[4999] == 0);
  base_arena_free(&arena);
}

int main(void) {
  pushes();
  appends();
  reserves();
  in_an_arena();
  return failures > 0;
}
