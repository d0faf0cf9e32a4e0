# The dashboard in headless Chromium. Needs chromium, chromium-driver, python3 and node-typescript.
INTEGRATION += integration-dashboard
.PHONY: integration-dashboard dashboard-lint

integration-dashboard: $(BUILD)/dashboard/host
	python3 -B tests/integration/dashboard/test_dashboard.py $<

$(BUILD)/dashboard/host: tests/integration/dashboard/host.c $(LIBRARY)
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $< $(LDFLAGS)

dashboard-lint:
	tsc --allowJs --checkJs --noEmit --strict --target es2022 --typeRoots src/pages \
		src/pages/dashboard*.js src/pages/dashboard_types.d.ts
