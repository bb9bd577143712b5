// Finds the folders into which pip has installed NVIDIA's wheels.
#ifndef CUDA_WHEELS_H
#define CUDA_WHEELS_H

#include <glob.h>

// Lists each `nvidia` folder among Python's packages, nearest environment first, and perhaps more
// than once. No Python is started. The caller gives the list to globfree.
void cuda_wheel_folders(glob_t *found);

#endif
