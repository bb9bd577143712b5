# The long run of the random tile programs. The stand-in is given the architectures that sim lacks.
TILE_PROGRAMS = $(or $(PROGRAMS),1000)

.PHONY: fuzz-tiles
fuzz-tiles: FUZZ_DEVICES = lua cpu sim:90 sim:80 sim:75 cuda:90 cuda:89
fuzz-tiles: test-programs
	$(Q)$(call fuzz_in_shares,$(TILE_PROGRAMS),tests/tiles/random/run.lua,$(FUZZ_DEVICES))
