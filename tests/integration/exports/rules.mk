# The examples, and each export in its real reader. Needs curl, golang-go, libdevel-nytprof-perl
# (or FLAMEGRAPH set to a flamegraph.pl), prometheus, python3, squidclient and wrk.
INTEGRATION += integration-exports
.PHONY: integration-exports

integration-exports: examples $(BUILD)/examples/kv_server_O0 $(BUILD)/examples/names_host
	EXAMPLES=$(abspath $(BUILD))/examples PYTHONPATH=tests/integration \
	    python3 -B -m unittest discover -s tests/integration/exports $(if $(ONLY),-k '$(ONLY)')

# A second build, for pprof to compare with the first.
$(BUILD)/examples/kv_server_O0: $(KV_SOURCES) $(BUILD)/examples/prof.o $(EXAMPLE_HEADERS)
	$(COMPILE) -O0 $(filter-out %.h,$^) $(LDFLAGS) -o $@

$(BUILD)/examples/names_host: tests/integration/exports/names_host.c $(BUILD)/examples/prof.o
	$(COMPILE) $^ $(LDFLAGS) -o $@
