# Builds the pg_fastdrop program through PGXS.  PG_CONFIG picks the server
# whose client libraries it links; the program then works with any supported one.

clidir := $(dir $(abspath $(firstword $(MAKEFILE_LIST))))
VERSION_STRING ?= $(shell sed -n 's/^VERSION_STRING *= *//p' $(clidir)../Makefile)

# Some builds of the server have lost the line of PGXS that sets this.
VPATH = $(clidir)

PROGRAM = pg_fastdrop
sources = $(sort $(wildcard $(foreach depth,* */* */*/*,$(clidir)$(depth).[ch])))
OBJS = $(patsubst $(clidir)%.c,%.o,$(filter %.c,$(sources)))
PGFILEDESC = "pg_fastdrop - drop and trim many tables on a live server"

# The server's headers come first: a distribution may ship a newer libpq, whose
# copies of c.h and port.h do not match the static libraries linked here.
PG_CPPFLAGS = -I$(clidir) -I$(includedir_server) -I$(includedir) \
	-DFASTDROP_VERSION='"$(VERSION_STRING)"'
PG_CFLAGS = -pthread
PG_LIBS_INTERNAL = -L$(pkglibdir) -lpgfeutils $(libpq_pgport)

override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# PGXS would link everything that the server needs, such as libxslt and libpam.
LIBS := $(filter -lpgcommon -lpgport -lintl -lm,$(LIBS))

# Where the server's tree brings its own iconv.h, the functions are not in the C library.
LIBS += $(if $(wildcard $(libdir)/libiconv.*),-liconv)

$(OBJS): $(filter %.h,$(sources))

# An out-of-tree build starts without these folders.
objdirs = $(addprefix $(CURDIR)/,$(sort $(dir $(OBJS))))
$(OBJS): | $(objdirs)
$(objdirs):
	$(MKDIR_P) $@
