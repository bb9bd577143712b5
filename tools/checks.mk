# The suite. SPEC names files or folders, DEVICES is a list with commas, and FILTER is a Lua
# pattern for the names of tests.

.PHONY: test
test: test-programs
	@$(BUILD)/moonwarp tests/run.lua $(if $(DEVICES),--devices '$(DEVICES)') \
	  $(if $(FILTER),--filter '$(FILTER)') $(SPEC)
