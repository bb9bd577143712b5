// The optimiser's passes, in order.
#include "compiler/ir.h"

void ir_optimise(ir_kernel *kernel) { ir_clean(kernel); }
