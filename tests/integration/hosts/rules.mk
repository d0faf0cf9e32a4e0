# The examples for nginx and PostgreSQL, in Debian's servers. Each is built twice: "on" as it is,
# and "out" with prof compiled out.
# Needs nginx, nginx-dev, wrk, postgresql, postgresql-server-dev-15 and python3.
INTEGRATION += integration-nginx integration-postgres
.PHONY: integration-nginx integration-postgres nginx-modules postgres-modules

HOSTS_PYTHON = PYTHONPATH=tests/integration:tests/integration/hosts python3 -B
HOST_VARIANT_FLAGS = $(if $(filter out,$*),-DPROF_DISABLE)

integration-nginx integration-postgres: integration-%: %-modules
	$(HOSTS_PYTHON) tests/integration/hosts/test_$*.py $(BUILD)/$*

nginx-modules: $(foreach variant,on out,$(BUILD)/nginx/$(variant)/objs/ngx_http_prof_module.so)
postgres-modules: $(foreach variant,on out,$(BUILD)/postgres/$(variant)/pg_prof.so)

$(BUILD)/nginx/%/objs/ngx_http_prof_module.so: $(wildcard examples/nginx/*) $(LIBRARY)
	PROF_DIR='$(CURDIR)' examples/nginx/build.sh $(BUILD)/nginx/$* $(HOST_VARIANT_FLAGS)

# An empty MAKEFLAGS keeps a CFLAGS on the command line from replacing PostgreSQL's own.
$(BUILD)/postgres/%/pg_prof.so: $(wildcard examples/postgres/*) $(LIBRARY)
	rm -rf $(@D) && mkdir -p $(@D)
	MAKEFLAGS= make -s -C $(@D) -f '$(CURDIR)/examples/postgres/Makefile' install \
		PROF_DIR='$(CURDIR)' DESTDIR=root COPT='-Werror $(HOST_VARIANT_FLAGS)'
