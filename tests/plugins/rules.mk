# make test-plugins loads and unloads shared objects in two hosts: one that holds the library, and
# one that gets it from a plugin.

PLUGIN_BUILD = $(BUILD)/tests/plugins
PLUGIN_HOSTS = $(PLUGIN_BUILD)/host_with_library $(PLUGIN_BUILD)/host_without_library
PLUGIN_SUPPORT = tests/plugins/loader.c $(addprefix tests/support/,json.c main.c process.c)
PLUGIN_HEADERS = $(wildcard tests/plugins/*.h tests/support/*.h) $(LIBRARY)
COMPILE_PLUGIN = $(COMPILE) -shared -fPIC -fvisibility=hidden -DNAME='"$*"' $(LDFLAGS)

.PHONY: test-plugins

test-plugins: $(PLUGIN_HOSTS) $(foreach name,first second,$(PLUGIN_BUILD)/$(name).so $(PLUGIN_BUILD)/$(name)_with_library.so)
	$(PLUGIN_BUILD)/host_with_library
	$(PLUGIN_BUILD)/host_without_library

$(PLUGIN_BUILD)/host_with_library: tests/plugins/library.c

$(PLUGIN_HOSTS): $(PLUGIN_BUILD)/%: tests/plugins/%.c $(PLUGIN_SUPPORT) $(PLUGIN_HEADERS) | cmocka
	@mkdir -p $(@D)
	$(COMPILE) -rdynamic $(filter %.c,$^) $(LDFLAGS) $(CMOCKA_LIBS) -ldl -o $@

$(PLUGIN_BUILD)/%_with_library.so: tests/plugins/plugin.c tests/plugins/library.c $(PLUGIN_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE_PLUGIN) $(filter %.c,$^) -o $@

$(PLUGIN_BUILD)/%.so: tests/plugins/plugin.c $(PLUGIN_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE_PLUGIN) $< -o $@
