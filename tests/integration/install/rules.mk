# Each way of installing, from outside the checkout. Needs git, cmake, pkg-config and python3.
INTEGRATION += integration-install
.PHONY: integration-install

integration-install: $(LIBRARY)
	PYTHONPATH=tests/integration python3 -B tests/integration/install/test_install.py
