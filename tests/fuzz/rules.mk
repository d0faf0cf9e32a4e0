# make fuzz is a short seeded run of each target, and make fuzz-http of one; they need clang.
# FUZZ_RUNS or FUZZ_SECONDS lengthens it. The corpus grows in FUZZ_CORPUS from run to run.

FUZZ = $(BUILD)/fuzz
FUZZ_TARGETS = $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_CC ?= clang
FUZZ_CFLAGS ?= -O0 -g # in a short run, optimising costs more than it saves
FUZZ_CORPUS ?= $(FUZZ)/corpus
FUZZ_RUNS ?= 5000
FUZZ_LENGTH = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -runs=$(FUZZ_RUNS))

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%)

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(FUZZ)/%
	@tests/fuzz/run.sh $< tests/fuzz/$*.seeds $(FUZZ_CORPUS)/$* $(FUZZ_LENGTH)

$(FUZZ_TARGETS:%=$(FUZZ)/%): $(FUZZ)/%: tests/fuzz/%.c tests/fuzz/fuzz.h $(LIBRARY)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_CFLAGS) $(WARNINGS) -I. -fsanitize=fuzzer,address,undefined \
	    -fno-sanitize-recover=all $< -o $@
