# A library that only the tests load.  Tests declare its SQL functions themselves.

MODULE_big = fastdrop_test
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard *.c)))
PG_CPPFLAGS = -I../../src

override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
