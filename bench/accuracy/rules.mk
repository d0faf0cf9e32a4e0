# Each program prints its rows of the table. Those that gprof applies to are built a second time,
# with -pg and the probes compiled out.

ACCURACY = $(BUILD)/bench/accuracy
ACCURACY_BESIDE_GPROF = wrapper self_time wall_shares callers
ACCURACY_PROGRAMS = clock_rate loading ordering off_cpu split_cost sampling $(ACCURACY_BESIDE_GPROF)
ACCURACY_SHARED = $(addprefix bench/accuracy/,measure.c profilers.c row.c)
ACCURACY_NEEDS = $(ACCURACY_SHARED) $(wildcard bench/accuracy/*.h) prof.h
ACCURACY_LINK = $(COMPILE) $(filter %.c %.o,$^) $(LDFLAGS) -lm -o $@

ACCURACY_PLAIN = $(ACCURACY_PROGRAMS:%=$(ACCURACY)/%)
ACCURACY_PG = $(ACCURACY_BESIDE_GPROF:%=$(ACCURACY)/%-pg)

.PHONY: accuracy accuracy-programs

accuracy: accuracy-programs
	@bench/accuracy/run.sh $(ACCURACY)

accuracy-programs: $(ACCURACY_PLAIN) $(ACCURACY_PG) $(ACCURACY)/bad_counter

$(ACCURACY):
	@mkdir -p $@

$(ACCURACY)/library.o: bench/accuracy/library.c $(LIBRARY) | $(ACCURACY)
	@$(COMPILE) -c $< -o $@

$(ACCURACY_PLAIN): $(ACCURACY)/%: bench/accuracy/%.c $(ACCURACY_NEEDS) $(ACCURACY)/library.o
	@$(ACCURACY_LINK)

# A tail call would hide a caller from gprof.
$(ACCURACY_PG): $(ACCURACY)/%-pg: bench/accuracy/%.c $(ACCURACY_NEEDS) | $(ACCURACY)
	@$(ACCURACY_LINK) -pg -fno-optimize-sibling-calls -DPROF_DISABLE

# This one holds the library itself, with a seam filled in.
$(ACCURACY)/bad_counter: bench/accuracy/bad_counter.c $(ACCURACY_NEEDS) $(LIBRARY) | $(ACCURACY)
	@$(ACCURACY_LINK)
