# libedit is linked in, so that a script which never shows a prompt does not pay to load it.
EDIT_LIBS ?= -l:libedit.a -l:libtinfo.a -l:libbsd.a \
  -Wl,--exclude-libs,libedit.a:libtinfo.a:libbsd.a

# For Ctrl-C inside coroutines; see interrupt.c.
CLI_LDFLAGS := -Wl,--wrap=lua_resume
