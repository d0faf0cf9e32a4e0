# make test ONLY=slow runs the tests with "slow" in their names.

TEST_SOURCES ?= $(wildcard tests/*.c)
TEST_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(TEST_SOURCES) $(wildcard tests/support/*.c))
CMOCKA_LIBS ?= -lcmocka

.PHONY: test test-asan test-tsan cmocka

test: $(BUILD)/tests/run
	$< $(ONLY)

test-asan:
	$(MAKE) test BUILD=$(BUILD)/asan CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

test-tsan:
	$(MAKE) test BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread'

cmocka:
	@CC='$(CC)' scripts/need-cmocka.sh

$(BUILD)/tests/run: $(TEST_OBJECTS)
	$(COMPILE) $^ $(LDFLAGS) $(CMOCKA_LIBS) -o $@

$(BUILD)/tests/support/library.o: prof_impl.h

$(TEST_OBJECTS): $(BUILD)/%.o: %.c prof.h $(wildcard tests/support/*.h) | cmocka
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@
