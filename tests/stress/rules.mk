# make stress SECONDS=600 SEED=7 mixes all that hosts do to prof, and checks every report.
# stress-asan and stress-tsan do it under the sanitizers.

STRESS_SOURCES = $(wildcard tests/stress/*.c) \
	$(addprefix tests/support/,counters.c json.c library.c pages.c process.c)

.PHONY: stress stress-asan stress-tsan

stress: $(BUILD)/stress/run
	$< $(or $(SECONDS),10) $(or $(SEED),1)

stress-asan:
	$(MAKE) stress BUILD=$(BUILD)/asan CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

stress-tsan:
	$(MAKE) stress BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread'

$(BUILD)/stress/run: $(STRESS_SOURCES) $(wildcard tests/stress/*.h tests/support/*.h) $(LIBRARY) | cmocka
	@mkdir -p $(@D)
	$(COMPILE) $(STRESS_SOURCES) $(LDFLAGS) $(CMOCKA_LIBS) -o $@
