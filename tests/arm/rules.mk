# The suite's core on aarch64: a cross build, run under QEMU. docs/install.md describes it.
ARM := $(abspath $(BUILD))/arm
ARM_ROOT := $(ARM)/sysroot
ARM_LIBRARIES := $(ARM_ROOT)/usr/lib/aarch64-linux-gnu
ARM_CC := aarch64-linux-gnu-gcc --sysroot=$(ARM_ROOT)
ARM_NVRTC := nvidia-cuda-nvrtc==13.0.88
# What kernels are compiled for, by the compiler's name for it; and what runs them, by QEMU's.
ARM_CPU ?= neoverse-n1
QEMU_CPU ?= $(ARM_CPU)

# These run on cpu and lua.
ARM_CORE = $(addprefix tests/,arm arrays base behaviour compiler/*_test.c cpu embed files library \
  optimiser/fold_test.c runtime/*_test.c sim/*_test.c tiles/faults_spec.lua tiles/results_spec.lua \
  toolchain/build_test.c)
# These run on sim. Most of them are of written PTX, since NVRTC takes a second for each kernel.
ARM_SIM = $(patsubst %,tests/%_spec.lua,behaviour/atomics sim/instructions sim/maths sim/matrix \
  sim/wgmma)

# The dynamic linker of each processor gives $LIB its own value.
ARM_EXEC = $(patsubst %,$(ARM)/exec/lib/%/exec.so,$(shell $(CC) -dumpmachine) aarch64-linux-gnu)
ARM_RUN = QEMU_LD_PREFIX=$(ARM_ROOT) QEMU_CPU=$(QEMU_CPU) ARM_CPU=$(ARM_CPU) CUDA_HOME=$(ARM)/cuda \
  PATH="$(CURDIR)/tests/arm/bin:$$PATH" MOONWARP_TEST_EMULATED=1 \
  LD_PRELOAD='$(ARM)/exec/$$LIB/exec.so' env

.PHONY: test-arm arm-programs

# $(call arm_suite,devices,files)
arm_suite = $(ARM_RUN) $(ARM)/moonwarp tests/run.lua --jobs $(JOBS) --patience 900 --devices $1 \
  $(if $(FILTER),--filter '$(FILTER)') $2
ARM_DEVICES = $(or $(DEVICES),$(ARM_PLAIN_DEVICES))
ARM_PLAIN_DEVICES := cpu,lua

test-arm: arm-programs
	$(Q)$(call arm_suite,$(ARM_DEVICES),$(or $(SPEC),$(ARM_CORE)))
	$(Q)$(if $(SPEC)$(DEVICES),,$(call arm_suite,sim,$(ARM_SIM)))

arm-programs:
	@sh src/tools/packages.sh build test arm
	+@$(AGAIN) $(ARM_ROOT)/unpacked $(ARM)/cuda/installed $(ARM_EXEC)
	+@PKG_CONFIG_SYSROOT_DIR=$(ARM_ROOT) PKG_CONFIG_LIBDIR=$(ARM_LIBRARIES)/pkgconfig $(AGAIN) \
	  BUILD=$(BUILD)/arm CC='$(ARM_CC)' CFLAGS=-O2 CUDA_HOME=$(ARM)/cuda HAVE_MPI= test-programs

$(ARM_ROOT)/unpacked: tests/arm/sysroot.sh tests/arm/packages.txt
	@sh $< $(@D) $$(sed 's/#.*//' tests/arm/packages.txt)
	@ln -s openblas-pthread/libopenblas.so.0 $(ARM_LIBRARIES) # as its package's script would
	@touch $@

# The Toolkit's headers suit any processor, so the stand-in driver takes this machine's.
$(ARM)/cuda/installed:
	@echo "Installing NVRTC for aarch64 from PyPI into $(@D)"
	@/usr/bin/python3 -m venv --clear $(@D)/python
	@$(@D)/python/bin/pip install -q --upgrade --no-deps --only-binary :all: \
	  --platform manylinux2014_aarch64 --target $(@D)/wheel $(ARM_NVRTC)
	@ln -sfn wheel/nvidia/cu13/lib $(@D)/lib
	@ln -sfn $(CUDA_HOME)/include $(@D)/include
	@touch $@

$(ARM)/exec/lib/aarch64-linux-gnu/exec.so: override CC = $(ARM_CC)
$(ARM)/exec/lib/%/exec.so: tests/arm/exec.c | $(ARM_ROOT)/unpacked
	$(SAY)
	$(Q)$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O2 -shared -fPIC $< -o $@
