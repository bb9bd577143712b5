// A launch as a device receives it: sizes, attributes, parameters and the arguments behind them.
#ifndef RUNTIME_LAUNCH_H
#define RUNTIME_LAUNCH_H

#include "base/abi.h"
#include "runtime/view.h"

typedef struct {
  enum { RT_ARG_INTEGER, RT_ARG_FLOAT, RT_ARG_BOOLEAN, RT_ARG_BUFFER, RT_ARG_BYTES } kind;
  union {
    int64_t integer; // a boolean is 0 or 1
    double number;
    const rt_view *view;
    struct {
      const void *data;
      size_t size;
    } bytes;
  };
} rt_arg;

typedef enum {
#define ATTRIBUTE(key, ...) RT_ATTRIBUTE_##key,
#include "runtime/attributes.def"
  RT_ATTRIBUTE_COUNT
} rt_attribute_id;

typedef struct {
  const char *key;
  int cuda_id;
  enum {
    RT_TAKES_FLAG,   // `number` is 1; a flag that is off is left out
    RT_TAKES_NUMBER, // `number`
    RT_TAKES_CHOICE, // `number` is the word's place, from 0, which is CUDA's value too
    RT_TAKES_SIZE,   // `size`
    RT_TAKES_PAIR,   // `size[0]` and `size[1]`
    RT_TAKES_WINDOW, // `window`
    RT_TAKES_EVENT,  // `event`
  } takes;           // which part of an rt_attribute holds its value
  // What a device without it does. To record is to fire the attribute's event when the kernel ends.
  enum { RT_LACKING_IGNORE, RT_LACKING_REFUSE, RT_LACKING_RECORD } lacking;
  int low, high;
  const char *words, *doc;
} rt_attribute_info;

extern const rt_attribute_info rt_attributes[RT_ATTRIBUTE_COUNT];

enum { RT_STREAMING = 1, RT_PERSISTING = 2 }; // the places of those words among an access_window's

typedef struct {
  rt_attribute_id id;
  union {
    int number;
    uint32_t size[3];
    struct {
      rt_address address;
      uint64_t bytes; // at most the device's max_window, and not 0
      float ratio;
      int hit, miss; // CUaccessProperty
    } window;
    struct {
      void *handle; // the device's own event, made without timing
      bool at_block_start;
    } event;
  };
} rt_attribute;

// What a device with a checker is told of a launch.
typedef struct {
  const char *file; // of the script's line that asked for it, from the checker's `keep`; or NULL
  int line;
  bool only_copies; // the kernel does nothing with the values that it moves
} rt_origin;

// Everything here has been checked against the device's limits, and no size is 0. The pointers
// hold only during the call that receives them.
typedef struct {
  void *function;
  const char *name; // the function's, as the script knows it
  uint32_t grid[3], block[3];
  uint32_t shared; // dynamic bytes
  abi_spread spread;
  int attribute_count;
  const rt_attribute *attributes; // only those that the device lists, each at most once
  int param_count;
  void **params; // a pointer to each parameter's value, as cuLaunchKernel takes them
  int arg_count;
  // What the script passed, in the order of a program's `args`. For CUDA C++ on a device with host
  // memory, every buffer whose address a script has read follows.
  const rt_arg *args;
  rt_origin origin;
} rt_launch;

// The launch's attribute `id`, or NULL.
static inline const rt_attribute *rt_launch_attribute(const rt_launch *launch, rt_attribute_id id) {
  for (int i = 0; i < launch->attribute_count; i++)
    if (launch->attributes[i].id == id) return &launch->attributes[i];
  return NULL;
}

#endif
