# What prof costs nginx and PostgreSQL. Needs two idle cores, and the packages that
# tests/integration/hosts/rules.mk names.
HOST_SECONDS ?= 55
.PHONY: bench-hosts bench-nginx bench-postgres

BENCH_HOST = $(HOSTS_PYTHON) bench/hosts/throughput.py $(1) $(BUILD)/$(1) $(HOST_SECONDS)

# One recipe, so that make -j never runs the two at once.
bench-hosts: nginx-modules postgres-modules
	$(call BENCH_HOST,nginx)
	$(call BENCH_HOST,postgres)

bench-nginx bench-postgres: bench-%: %-modules
	$(call BENCH_HOST,$*)
