# What prof costs nginx and PostgreSQL, for HOST_SECONDS a workload. Needs two idle cores, and the
# packages that tests/integration/hosts/rules.mk names.
HOST_SECONDS ?= 180
.PHONY: bench-hosts bench-nginx bench-postgres

bench-hosts:
	@$(MAKE) -s -j1 bench-nginx bench-postgres

bench-nginx bench-postgres: bench-%: %-modules
	$(HOSTS_PYTHON) bench/hosts/$*.py $(BUILD)/$* $(HOST_SECONDS)

PG_BENCH_OBJECTS = $(BUILD)/postgres/pg_turns.so $(BUILD)/postgres/awake.so

bench-postgres: $(PG_BENCH_OBJECTS)

$(PG_BENCH_OBJECTS): $(BUILD)/postgres/%.so: bench/hosts/%.c
	@mkdir -p $(@D)
	$(COMPILE) -D_GNU_SOURCE -isystem $$(pg_config --includedir-server) -fPIC -shared $< -o $@
