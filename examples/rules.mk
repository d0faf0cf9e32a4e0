EXAMPLES = $(BUILD)/examples
KV_SOURCES = $(addprefix examples/,kv_server.c kv_connection.c kv_store.c http.c)
EXAMPLE_HEADERS = prof.h $(wildcard examples/*.h)

.PHONY: examples demo

examples: $(addprefix $(EXAMPLES)/,first kv_server kv_server_unprofiled load)

demo: $(EXAMPLES)/kv_server $(EXAMPLES)/load
	@examples/demo.sh $(EXAMPLES)

$(EXAMPLES):
	mkdir -p $@

$(EXAMPLES)/prof.o: examples/prof.c $(LIBRARY) | $(EXAMPLES)
	$(COMPILE) -c $< -o $@

$(EXAMPLES)/first: examples/first.c $(LIBRARY) | $(EXAMPLES)
	$(COMPILE) $< $(LDFLAGS) -o $@

$(EXAMPLES)/kv_server: $(KV_SOURCES) $(EXAMPLES)/prof.o $(EXAMPLE_HEADERS)
	$(COMPILE) $(filter-out %.h,$^) $(LDFLAGS) -o $@

$(EXAMPLES)/kv_server_unprofiled: $(KV_SOURCES) $(EXAMPLE_HEADERS) | $(EXAMPLES)
	$(COMPILE) -DPROF_DISABLE $(KV_SOURCES) $(LDFLAGS) -o $@

$(EXAMPLES)/load: examples/load.c examples/http.c $(EXAMPLE_HEADERS) | $(EXAMPLES)
	$(COMPILE) $(filter %.c,$^) $(LDFLAGS) -o $@
