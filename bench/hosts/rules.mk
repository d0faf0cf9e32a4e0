# What prof costs nginx and PostgreSQL, for HOST_SECONDS a workload. Needs two idle cores, and the
# packages that tests/integration/hosts/rules.mk names.
HOST_SECONDS ?= 180
.PHONY: bench-hosts bench-nginx bench-postgres

bench-hosts:
	@$(MAKE) -s -j1 bench-nginx bench-postgres

bench-nginx bench-postgres: bench-%: %-modules
	$(HOSTS_PYTHON) bench/hosts/$*.py $(BUILD)/$* $(HOST_SECONDS)

bench-postgres: $(BUILD)/postgres/pg_turns.so

$(BUILD)/postgres/pg_turns.so: bench/hosts/pg_turns.c
	@mkdir -p $(@D)
	$(COMPILE) -D_GNU_SOURCE -isystem $$(pg_config --includedir-server) -fPIC -shared $< -o $@
