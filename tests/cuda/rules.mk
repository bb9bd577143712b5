$(BUILD)/tests/cuda/declarations_test: $(BUILD)/obj/tests/cuda/our_facts.o
$(BUILD)/obj/tests/cuda/declarations_test.o: MW_CPPFLAGS += -isystem $(CUDA_HOME)/include
