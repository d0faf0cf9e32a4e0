# Needs clang-format, clang-tidy, shellcheck, mypy and tsc, and the headers of nginx and PostgreSQL.

tracked = $(filter-out prof_impl.h,$(shell git ls-files $(1) 2>/dev/null))
HOST_SOURCES = examples/nginx/% examples/postgres/% bench/hosts/%
TIDIED = $(filter-out $(HOST_SOURCES) $(if $(HAS_PEER),,bench/speed/peer.c),$(call tracked,'*.c'))
TIDY = clang-tidy --quiet

.PHONY: lint lint-fresh lint-format lint-scripts lint-library lint-hosts

lint: lint-format lint-scripts dashboard-lint lint-library lint-hosts $(TIDIED:%=tidy/%)

# Run it before anything that would regenerate the file.
lint-fresh:
	@scripts/amalgamate.sh | cmp -s - prof_impl.h || { echo 'prof_impl.h is stale: make prof_impl.h'; exit 1; }

lint-format:
	@clang-format --dry-run --Werror $(call tracked,'*.c' '*.h' '*.cc')

lint-scripts:
	shellcheck -x .ci/run $(call tracked,'*.sh')
	mypy --strict --cache-dir=$(BUILD)/mypy $(call tracked,'*.py')

# The analyzer passes over headers unless told, and src/ is all headers.
lint-library:
	$(TIDY) src/serve/lifecycle.h -- -x c -Xclang -analyzer-opt-analyze-headers -Wno-pragma-once-outside-header

lint-hosts: nginx-modules
	$(TIDY) examples/nginx/*.c -- -I. $(addprefix -isystem $(BUILD)/nginx/on/,objs src/core src/event \
	    src/event/modules src/os/unix src/http src/http/modules src/http/v2)
	$(TIDY) examples/postgres/*.c bench/hosts/*.c -- -I. -D_GNU_SOURCE -isystem $$(pg_config --includedir-server)

tidy/%: %
	@$(TIDY) $< -- -I. -pthread $(WARNINGS) $(TIDY_FLAGS)

tidy/bench/speed/peer.c: TIDY_FLAGS = -isystem $(HDR_PREFIX)/include
tidy/tests/plugins/plugin.c: TIDY_FLAGS = -DNAME='"plugin"'
