# Copy prof.h and prof_impl.h into this folder, or set PROF_DIR. Then: make install
# To compile prof out: make install COPT=-DPROF_DISABLE
PROF_DIR ?= $(srcdir)
PG_CONFIG ?= pg_config

EXTENSION = pg_prof
DATA = pg_prof--1.0.sql
MODULE_big = pg_prof
OBJS = pg_prof.o prof.o
PG_CPPFLAGS = -I$(PROF_DIR)

# Calls within the module go direct, which spares each probe a cache miss.
SHLIB_LINK = -Wl,-Bsymbolic

# The JIT has no use for this module's bitcode.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(PROF_DIR)/prof.h $(PROF_DIR)/prof_impl.h
