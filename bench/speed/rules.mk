# make bench            the probes and the pages
# make bench-builds     the probes from C and C++, at -O2 and -O0, with gcc and clang
# make bench-shapes     the pages on profiles of every shape
#
# The peer is HdrHistogram_c. HDR_PREFIX says where it is installed; failing that, micromamba is
# asked for it, and failing that, its rows are left out.

SPEED = $(BUILD)/bench/speed
HDR_PREFIX ?= $(abspath $(SPEED))/hdr
HAS_PEER = $(wildcard $(HDR_PREFIX)/include/hdr/hdr_histogram.h)
PEER_FLAGS = $(if $(HAS_PEER),-DHAVE_PEER -isystem $(HDR_PREFIX)/include bench/speed/peer.c \
    -L$(HDR_PREFIX)/lib -Wl$(COMMA)-rpath$(COMMA)$(HDR_PREFIX)/lib -lhdr_histogram)
COMMA = ,
SPEED_HEADERS = $(LIBRARY) bench/speed/cases.h bench/speed/timing.h

.PHONY: bench bench-peer bench-probes bench-pages bench-builds bench-shapes

bench: bench-peer
	@$(MAKE) -s bench-probes bench-pages -j1

bench-peer:
	@test -n '$(HAS_PEER)' || micromamba create -qy -p $(HDR_PREFIX) -c conda-forge hdrhistogram-c \
	    >/dev/null || echo 'No HdrHistogram_c: set HDR_PREFIX to compare with it.'

bench-probes: $(SPEED)/probes
	@$< '$(ONLY)'
	@PROF_CLOCK=unordered $< '$(ONLY)'

bench-pages: $(SPEED)/pages
	@$< base

bench-shapes: $(SPEED)/pages
	@for shape in small base 10x-paths 10x-threads wide deep 1000-threads ns-to-s; do $< $$shape; done

bench-builds:
	@for cc in gcc clang; do for level in O2 O0; do for language in c c++; do \
	    echo; echo "$$cc -$$level, $$language"; \
	    $(MAKE) -s bench-probes BUILD=$(BUILD)/$$cc-$$level-$$language CC=$$cc CFLAGS=-$$level \
	        SPEED_LANGUAGE=$$language HDR_PREFIX=$(HDR_PREFIX) || exit; \
	done; done; done

SPEED_LANGUAGE ?= c

$(SPEED)/cases.o $(SPEED)/library.o: $(SPEED)/%.o: bench/speed/%.c $(SPEED_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -x $(SPEED_LANGUAGE) -c $< -o $@

$(SPEED)/libplugin.so: bench/speed/plugin.c $(SPEED_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared $< -o $@

$(SPEED)/probes: bench/speed/probes.c $(SPEED)/cases.o $(SPEED)/library.o $(SPEED)/libplugin.so $(HAS_PEER)
	$(COMPILE) -rdynamic $< $(SPEED)/cases.o $(SPEED)/library.o $(abspath $(SPEED))/libplugin.so \
	    $(PEER_FLAGS) $(if $(filter c++,$(SPEED_LANGUAGE)),-lstdc++) -o $@

$(SPEED)/pages: bench/speed/pages.c $(SPEED)/library.o
	$(COMPILE) $^ -o $@
