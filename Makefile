# make demo          build the example server, load it and print its report
# make test          the tests; they need cmocka, which is installed if it is missing
# make integration   the checks against outside programs; .ci/run lists their packages
# make bench         speed, beside the floor and the peers
# make accuracy      figures on workloads whose true answer is known
# make lint          formatting, linters and the freshness of prof_impl.h
# make install       with PREFIX and DESTDIR
# make dist          a source tarball
#
# Each folder's rules.mk holds its own targets.

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra
COMPILE = $(CC) $(CPPFLAGS) $(CFLAGS) $(WARNINGS) -I. -pthread
LIBRARY = prof.h prof_impl.h

.PHONY: all integration clean
.DELETE_ON_ERROR:

all: examples

# A fresh clone's times say nothing, and its users need not have awk or a writable tree.
ifeq ($(filter demo install uninstall dist,$(MAKECMDGOALS)),)
prof_impl.h: scripts/amalgamate.sh $(wildcard src/*/*)
	scripts/amalgamate.sh > $@.$$$$ && mv $@.$$$$ $@
endif

include $(filter-out $(BUILD)/%,$(wildcard */rules.mk */*/rules.mk */*/*/rules.mk))

integration: $(INTEGRATION)

clean:
	rm -rf $(BUILD)
