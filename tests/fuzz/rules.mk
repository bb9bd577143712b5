OPTIONAL_SOURCES += $(if $(wildcard src/bind/open.c),,src/bind/intrinsic.c $(wildcard src/bind/thread*.c))
