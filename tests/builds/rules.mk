# make -j2 test-builds    compilers, dialects and platforms; compiling out; code size; the docs' C
# make test-musl          the unit tests on musl
# make test-arm64         the unit tests on Arm64, under qemu-user
#
# They need clang, g++, tcc, musl-tools, gcc-aarch64-linux-gnu, qemu-user and universal-ctags.

BUILD_SCRIPTS = dialects refusals compiled_out code_size names layers doc_examples
LINKED_BUILDS := $(shell sed -n 's/^\([^ ]*\). build .*/\1/p' tests/builds/linked.sh)

.PHONY: test-builds test-musl test-arm64

test-builds: $(BUILD_SCRIPTS:%=test-builds-%) $(LINKED_BUILDS:%=test-linked-%)

test-builds-%: $(LIBRARY)
	@tests/builds/$*.sh

test-linked-%: $(LIBRARY)
	@tests/builds/linked.sh $*

OWN_CMOCKA = CPPFLAGS=-Itests/builds/cmocka CMOCKA_LIBS=tests/builds/cmocka/cmocka.c --assume-old=cmocka

# The seccomp tests list glibc's system calls; on musl even a thread's first probe makes one.
test-musl: $(LIBRARY)
	$(MAKE) test $(OWN_CMOCKA) BUILD=$(BUILD)/musl CC=musl-gcc \
		TEST_SOURCES='$(filter-out tests/seccomp_test.c,$(TEST_SOURCES)) tests/builds/no_fibers.c'

test-arm64: export RUN_UNDER = qemu-aarch64
test-arm64: export QEMU_LD_PREFIX = /usr/aarch64-linux-gnu
test-arm64: $(LIBRARY)
	$(MAKE) $(BUILD)/arm64/tests/run $(OWN_CMOCKA) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc
	$(RUN_UNDER) $(BUILD)/arm64/tests/run $(ONLY)

ifneq ($(filter %.c,$(CMOCKA_LIBS)),)
$(TEST_OBJECTS): $(wildcard tests/builds/cmocka/*)
endif
