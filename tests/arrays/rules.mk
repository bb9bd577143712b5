LENDING := $(BUILD)/tests/arrays/lending.so
TEST_PROGRAMS += $(LENDING)

$(LENDING): $(BUILD)/obj/tests/arrays/property/lending.o
	$(SAY)
	$(Q)$(LINK) -shared $< -o $@

# The long run of the property test, as `make fuzz` is of the language's. `lua` comes first, since
# it compiles nothing.
ARRAY_PROGRAMS = $(or $(PROGRAMS),1000)

.PHONY: fuzz-arrays
fuzz-arrays: FUZZ_DEVICES = lua cpu sim cuda
fuzz-arrays: test-programs
	$(Q)$(call fuzz_in_shares,$(ARRAY_PROGRAMS),tests/arrays/property/run.lua,$(BUILD) $(FUZZ_DEVICES))
