$(BUILD)/tests/cuda/declarations_test: $(BUILD)/obj/tests/cuda/our_facts.o
$(BUILD)/obj/tests/cuda/declarations_test.o: MW_CPPFLAGS += -isystem $(CUDA_HOME)/include

ifneq ($(wildcard $(CUDA_HOME)/lib64/libnvrtc.so),)
TEST_PROGRAMS += $(BUILD)/tests/cuda/libnvrtc_next.so

# Without the sanitizers, whose dlsym would take RTLD_NEXT from the wrong place.
$(BUILD)/tests/cuda/libnvrtc_next.so: tests/cuda/nvrtc_next.c
	$(SAY)
	$(Q)$(CC) -D_GNU_SOURCE -shared -fPIC $< -L$(CUDA_HOME)/lib64 -Wl,-rpath,$(CUDA_HOME)/lib64 \
	  -Wl,--no-as-needed -lnvrtc -ldl -o $@
endif
