# The suite against other versions of what Moonwarp stands on: conda-forge's Lua and libraries, and
# other NVRTCs. SPEC, DEVICES and FILTER narrow either, as they do `make test`.

.PHONY: test-conda test-nvrtc

run_specs = $1/moonwarp tests/run.lua --jobs $(JOBS) $(if $(FILTER),--filter '$(FILTER)') \
  $(addprefix --devices ,$(or $(DEVICES),$3)) $(or $(SPEC),$2)

# It has no static Lua or libedit, libjpeg 8, libzip 5, and the newest GCC.
CONDA := $(abspath $(BUILD))/conda
CONDA_PACKAGES := lua=5.4.8 xxhash libedit libpng libjpeg-turbo libzip jansson pcre2 pkg-config \
  gcc_linux-64 dlpack
CONDA_SPECS := $(addprefix tests/,base behaviour cli compiler embed extending files lang runtime \
  released/programs_spec.lua released/names_spec.lua released/stored_spec.lua)
IN_CONDA = micromamba run -p $(CONDA)/env

$(CONDA)/installed:
	@command -v micromamba >/dev/null || { echo "make test-conda needs micromamba"; exit 1; }
	@echo "Installing from conda-forge into $(@D): $(CONDA_PACKAGES)"
	@micromamba create -q -y -p $(@D)/env -c conda-forge $(CONDA_PACKAGES) >/dev/null
	@touch $@

# The specs run outside the environment, as an installed Moonwarp must, with the system's busted.
test-conda: $(CONDA)/installed
	@sh src/tools/packages.sh build test
	+@$(IN_CONDA) $(AGAIN) BUILD=$(BUILD)/conda/build WERROR=1 MPICC= test-programs
	@LUA_PATH=$$(lua5.4 -e 'print(package.path)') LUA_CPATH=$$(lua5.4 -e 'print(package.cpath)') \
	  $(call run_specs,$(BUILD)/conda/build,$(CONDA_SPECS))

# The oldest that is supported, the last of its major version, and the newest.
NVRTCS ?= 12.0 12.9 13
NVRTC_DEVICES := cuda,sim
NVRTC_SPECS := $(addprefix tests/,behaviour library tiles toolchain versions \
  runtime/module_spec.lua runtime/module_struct_spec.lua sim/lua_correct_spec.lua \
  sim/lua_bugs_spec.lua)

# Each comes with the headers of its own release; CUDA 12 has crt/ in the wheel of nvcc. But the
# early wheels of CCCL lack most of theirs, so 12 takes its last.
wheels_of_12 = $(foreach part,nvrtc runtime nvcc,'nvidia-cuda-$(part)-cu12==$1.*') \
  nvidia-cuda-cccl-cu12
wheels_of_13 = $(foreach part,nvrtc runtime crt,'nvidia-cuda-$(part)==$1.*') \
  'nvidia-cuda-cccl==13.*'

$(BUILD)/nvrtc/pip/bin/pip:
	@sh src/tools/packages.sh oracles
	@/usr/bin/python3 -m venv $(BUILD)/nvrtc/pip

$(BUILD)/nvrtc/%/installed: | $(BUILD)/nvrtc/pip/bin/pip
	@echo "Installing NVRTC $* from PyPI into $(@D)"
	@rm -rf $(@D)
	@$| install -q --no-deps --only-binary :all: --target $(@D) $(call wheels_of_$(basename $*),$*)
	@touch $@

test-nvrtc: $(NVRTCS:%=$(BUILD)/nvrtc/%/installed)
	@sh src/tools/packages.sh build test
	+@$(AGAIN) test-programs
	@failed=; export MOONWARP_TEST_VERSIONS=1; for version in $(NVRTCS); do \
	  export MOONWARP_NVRTC=$$(find $(abspath $(BUILD))/nvrtc/$$version -name 'libnvrtc.so.1?'); \
	  echo "== $$MOONWARP_NVRTC"; \
	  $(call run_specs,$(BUILD),$(NVRTC_SPECS),$(NVRTC_DEVICES)) --standin || \
	    failed="$$failed $$version"; \
	done; [ -z "$$failed" ] || { echo "Failed with NVRTC$$failed"; exit 1; }
