# moonwarp.mpi's native half, which only `make mpi` and the tests build.
MPICC ?= mpicc
MPI_SOURCES := $(wildcard src/mpi/*.c)
MPI_OBJECTS := $(MPI_SOURCES:%.c=$(BUILD)/obj/%.o)
MPI_MODULE := $(BUILD)/moonwarp_mpi.so
HAVE_MPI := $(shell command -v $(MPICC))
MPI_LINK = $(MPICC) $(MW_CFLAGS) $(LDFLAGS)

OPTIONAL_SOURCES += $(MPI_SOURCES)
LINT_CPPFLAGS += $(patsubst -I%,-isystem %,$(filter -I%,$(if $(HAVE_MPI),$(shell $(MPICC) -show))))

.PHONY: mpi
mpi: all $(MPI_MODULE)

$(BUILD)/obj/src/mpi/%.o: override CC = $(if $(HAVE_MPI),$(MPICC),$(NO_MPI))
$(BUILD)/obj/tests/mpi/%.o: override CC = $(MPICC)
NO_MPI = $(error there is no $(MPICC): install libopenmpi-dev and openmpi-bin, or set MPICC)

# It takes Lua's functions and Moonwarp's from the process, and stays loaded to end MPI at exit.
$(MPI_MODULE): $(MPI_OBJECTS) $(BUILD)/obj/src/base/dtype.o
	$(SAY)
	$(Q)$(MPI_LINK) -shared -Wl,-z,nodelete $^ -lm -o $@
