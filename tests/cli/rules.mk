TEST_PROGRAMS += $(BUILD)/tests/cli/pty.so

$(BUILD)/tests/cli/pty.so: $(BUILD)/obj/tests/cli/pty.o
	$(SAY)
	$(Q)$(LINK) -shared $< -lutil -o $@
