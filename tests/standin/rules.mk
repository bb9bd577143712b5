# The stand-in driver takes the simulator from the library, whose symbols stay hidden.
ifneq ($(HAVE_CUDA_HEADERS),)
STANDIN := $(BUILD)/tests/standin/libcuda.so
STANDIN_SOURCES := $(filter-out %_test.c,$(wildcard tests/standin/*.c))
TEST_PROGRAMS += $(STANDIN)

.PHONY: standin
standin: $(STANDIN)

$(BUILD)/obj/tests/standin/%.o: MW_CPPFLAGS += -isystem $(CUDA_HOME)/include

$(STANDIN): $(STANDIN_SOURCES:%.c=$(BUILD)/obj/%.o) $(LIBRARY)
	$(SAY)
	$(Q)$(LINK) -shared $^ $(MW_LIBS) -o $@
endif
