# Builds the extension through PGXS.  PG_CONFIG picks the server.

EXTENSION = pg_fastdrop
VERSION_STRING = 1.2.0

MODULE_big = pg_fastdrop
OBJS = $(patsubst $(srcroot)%.c,%.o,$(sort $(wildcard $(srcroot)src/*.c $(srcroot)src/*/*.c)))
DATA = $(patsubst $(srcroot)%,%,$(wildcard $(srcroot)sql/pg_fastdrop--*.sql))
PGFILEDESC = "pg_fastdrop - remove data without reading the whole buffer pool"

srcroot := $(dir $(abspath $(firstword $(MAKEFILE_LIST))))
PG_CPPFLAGS = -I$(srcroot)src -DFASTDROP_VERSION='"$(VERSION_STRING)"'

# "make installcheck" needs a running server with test/fastdrop.conf's settings.
REGRESS = $(sort $(basename $(notdir $(wildcard $(srcroot)test/sql/*.sql))))
ISOLATION = $(sort $(basename $(notdir $(wildcard $(srcroot)test/specs/*.spec))))
REGRESS_OPTS = --inputdir=$(srcroot)test --load-extension=pg_fastdrop
ISOLATION_OPTS = $(REGRESS_OPTS)

# Nothing here is worth inlining into queries, so do not require clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard $(srcroot)src/*.h $(srcroot)src/*/*.h)

# Version 15 exports every symbol of a library, so another library, or a second
# copy of this one, could stand in for any of our functions.
ifeq ($(PORTNAME),linux)
SHLIB_LINK += -Wl,-Bsymbolic -Wl,--version-script=$(srcroot)src/exports.map
$(shlib): $(srcroot)src/exports.map
endif

# An out-of-tree build starts without these folders.
objdirs = $(sort $(dir $(OBJS)))
$(OBJS): | $(addprefix $(CURDIR)/,$(objdirs))
$(addprefix $(CURDIR)/,$(objdirs)):
	$(MKDIR_P) $@

# The command-line program has a makefile of its own, which must not inherit
# the VPATH that pg_buildext gives to this one.
ifneq ($(wildcard $(srcroot)cli/Makefile),)
cli_targets = all install uninstall clean
.PHONY: $(addprefix cli-,$(cli_targets))
$(foreach target,$(cli_targets),$(eval $(target): cli-$(target)))
cli-install: cli-all
$(addprefix cli-,$(cli_targets)): cli-%:
	@$(MKDIR_P) cli
	$(MAKE) -C cli -f $(srcroot)cli/Makefile $* VPATH=$(srcroot)cli \
		PG_CONFIG='$(PG_CONFIG)' VERSION_STRING=$(VERSION_STRING)
endif

# Debian and Red Hat keep a server's programs off PATH, so there the program
# also gets a link in LINKDIR.  Set it to nothing for no link.
LINKDIR ?= $(if $(filter /usr/lib/postgresql/% /usr/pgsql-%,$(bindir)),/usr/local/bin)
ifneq ($(LINKDIR),)
program_link = '$(DESTDIR)$(LINKDIR)/pg_fastdrop'
program_file = '$(DESTDIR)$(bindir)/pg_fastdrop'
.PHONY: install-link uninstall-link
install: install-link
install-link: cli-install
	$(MKDIR_P) '$(DESTDIR)$(LINKDIR)'
	ln -sfr $(program_file) $(program_link)
cli-uninstall: uninstall-link
uninstall-link:
	if [ -L $(program_link) ] && [ $(program_link) -ef $(program_file) ]; then rm $(program_link); fi
endif

# The TAP tests start servers of their own.  PROVE_TESTS picks some of them.
.PHONY: installcheck-tap
installcheck: installcheck-tap
installcheck-tap:
	@if [ -d '$(dir $(PGXS))../test/perl' ] && perl -MIPC::Run -e 1 2>/dev/null; then \
		PG_CONFIG='$(PG_CONFIG)' '$(srcroot)scripts/test' --installed $(or $(PROVE_TESTS),tap); \
	else \
		echo "skipping the TAP tests, which need the server's Perl modules and IPC::Run"; \
	fi

# The source tarball holds what is committed.
distname = $(EXTENSION)-$(VERSION_STRING)
.PHONY: dist
dist:
	git -C $(srcroot) archive --prefix=$(distname)/ --output=$(CURDIR)/$(distname).tar.gz HEAD
