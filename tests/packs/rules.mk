EDGES := $(BUILD)/tests/packs/edges
TEST_PROGRAMS += $(EDGES)

# As a user builds it: from the public header and the shared library alone.
$(EDGES): scripts/hosts/edges.c include/moonwarp.h $(BUILD)/libmoonwarp.so
	$(SAY)
	$(Q)$(LINK) -Iinclude $< -L$(BUILD) -lmoonwarp -Wl,-rpath,'$$ORIGIN/../..' -o $@

$(BUILD)/tests/packs/file_test: $(BUILD)/obj/tests/harden/heap.o
$(BUILD)/tests/packs/file_test: LDLIBS += $(HEAP_FUNCTIONS:%=-Wl,--wrap=%)

# The specs of packs, with the parts that the suite has no time for. Some need a cross compiler,
# and QEMU to be an older processor.
.PHONY: test-packs
test-packs:
	@sh src/tools/packages.sh build test $(if $(filter x86_64,$(shell uname -m)),arm)
	+@MOONWARP_TEST_PACKS=1 $(AGAIN) test SPEC=$(or $(SPEC),tests/packs)
