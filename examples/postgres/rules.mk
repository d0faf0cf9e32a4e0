# The PostgreSQL extension, as it is and with prof compiled out, each installed under a root of its
# own. Needs postgresql-server-dev-15.
POSTGRES_MODULES = $(BUILD)/postgres/on/pg_prof.so $(BUILD)/postgres/out/pg_prof.so

$(POSTGRES_MODULES): $(BUILD)/postgres/%/pg_prof.so: $(LIBRARY) \
		$(filter-out %.mk,$(wildcard examples/postgres/*))
	@mkdir -p $(@D)
	MAKEFLAGS= $(MAKE) -s -C $(@D) -f '$(CURDIR)/examples/postgres/Makefile' install \
		PROF_DIR='$(CURDIR)' DESTDIR=root COPT='-Werror $(if $(filter out,$*),-DPROF_DISABLE)'
