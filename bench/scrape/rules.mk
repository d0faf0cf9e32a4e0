# What scraping `metrics` once a second costs the loaded example server. Needs python3 and wrk.
.PHONY: bench-scrape

bench-scrape: $(BUILD)/examples/kv_server $(BUILD)/examples/load
	@EXAMPLES=$(BUILD)/examples PYTHONPATH=tests/integration:tests/integration/exports \
	    python3 -B bench/scrape/scrape.py
