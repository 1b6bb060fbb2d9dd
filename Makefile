# Builds the extension through PGXS.  PG_CONFIG picks the server.

EXTENSION = pg_fastdrop
VERSION_STRING = 1.0.0

MODULE_big = pg_fastdrop
OBJS = $(patsubst $(srcroot)%.c,%.o,$(sort $(wildcard $(srcroot)src/*.c $(srcroot)src/*/*.c)))
DATA = $(patsubst $(srcroot)%,%,$(wildcard $(srcroot)sql/pg_fastdrop--*.sql))
PGFILEDESC = "pg_fastdrop - remove data without reading the whole buffer pool"

srcroot := $(dir $(abspath $(firstword $(MAKEFILE_LIST))))
PG_CPPFLAGS = -I$(srcroot)src -DFASTDROP_VERSION='"$(VERSION_STRING)"'

# Nothing here is worth inlining into queries, so do not require clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard $(srcroot)src/*.h $(srcroot)src/*/*.h)
