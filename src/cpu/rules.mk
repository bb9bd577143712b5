# The C dialect cannot link without the shared part of the emitter.
ifeq ($(wildcard src/compiler/helpers_common.inc),)
OPTIONAL_SOURCES += $(wildcard src/compiler/cpu_*.c)
endif
