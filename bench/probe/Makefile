# A library that only the benchmarks load.

MODULE_big = fastdrop_probe
OBJS = probe.o
PG_CPPFLAGS = -I../../src

override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

probe.o: $(wildcard ../../src/*.h ../../src/buffers/*.[ch])
