# Each program prints its rows of the table. Those that gprof applies to are built a second time,
# with -pg and the probes compiled out.

ACCURACY = $(BUILD)/bench/accuracy
ACCURACY_BESIDE_GPROF = wrapper self_time wall_shares callers
ACCURACY_PROGRAMS = clock_rate loading ordering off_cpu split_cost sampling $(ACCURACY_BESIDE_GPROF)
ACCURACY_PLAIN = $(ACCURACY_PROGRAMS:%=$(ACCURACY)/%)
ACCURACY_PG = $(ACCURACY_BESIDE_GPROF:%=$(ACCURACY)/%-pg)
ACCURACY_SHARED = $(ACCURACY)/measure.o $(ACCURACY)/row.o
ACCURACY_LINK = $(COMPILE) $^ $(LDFLAGS) -lm -o $@

.PHONY: accuracy accuracy-programs

accuracy: accuracy-programs
	@bench/accuracy/run.sh $(ACCURACY)

accuracy-programs: $(ACCURACY_PLAIN) $(ACCURACY_PG) $(ACCURACY)/bad_counter

$(ACCURACY)/%.o: bench/accuracy/%.c $(wildcard bench/accuracy/*.h) $(LIBRARY)
	@mkdir -p $(@D)
	@$(COMPILE) -c $< -o $@

$(ACCURACY_PLAIN): %: %.o $(ACCURACY_SHARED) $(ACCURACY)/profilers.o $(ACCURACY)/library.o
	@$(ACCURACY_LINK)

# A tail call would hide a caller from gprof.
$(ACCURACY_PG): $(ACCURACY)/%-pg: bench/accuracy/%.c bench/accuracy/profilers.c $(ACCURACY_SHARED)
	@$(ACCURACY_LINK) -pg -fno-optimize-sibling-calls -DPROF_DISABLE

# This one holds the library itself, with a seam filled in.
$(ACCURACY)/bad_counter: $(ACCURACY)/bad_counter.o $(ACCURACY_SHARED) $(ACCURACY)/profilers.o
	@$(ACCURACY_LINK)
