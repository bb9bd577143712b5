# With no mpicc, the MPI specs and benchmark say that they were skipped.
ifneq ($(HAVE_MPI),)
MPI_TEST_MODULES := $(BUILD)/tests/mpi/host.so
ifneq ($(HAVE_CUDA_HEADERS),)
MPI_TEST_MODULES += $(BUILD)/tests/mpi/aware.so
endif
TEST_PROGRAMS += $(MPI_MODULE) $(MPI_TEST_MODULES)

$(BUILD)/obj/tests/mpi/aware.o: MW_CPPFLAGS += -isystem $(CUDA_HOME)/include

$(MPI_TEST_MODULES): $(BUILD)/%.so: $(BUILD)/obj/%.o
	$(SAY)
	$(Q)$(MPI_LINK) -shared -Wl,-z,nodelete $< -o $@
endif
