// Finds the folders into which pip has installed NVIDIA's wheels.
#ifndef TOOLCHAIN_WHEELS_H
#define TOOLCHAIN_WHEELS_H

#include <glob.h>

// Lists each `nvidia` folder among Python's packages, nearest environment first, and perhaps more
// than once. No Python is started. The caller gives the list to globfree.
void tc_wheel_folders(glob_t *found);

#endif
