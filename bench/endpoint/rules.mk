# make bench-endpoint: a scrape among bad clients, and what the endpoint's thread costs.

ENDPOINT_BENCH = $(BUILD)/bench/endpoint

.PHONY: bench-endpoint

bench-endpoint: $(ENDPOINT_BENCH)
	@$< scrape
	@$< cpu 1
	@$< cpu 16

$(ENDPOINT_BENCH): bench/endpoint/endpoint.c $(LIBRARY)
	@mkdir -p $(@D)
	$(COMPILE) $< -o $@
