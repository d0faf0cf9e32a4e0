# Installing, and the source tarball. prof.h holds the version.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define PROF_VERSION "\(.*\)"/\1/p' prof.h)

INCLUDE_DIR = '$(DESTDIR)$(PREFIX)/include'
PKGCONFIG_DIR = '$(DESTDIR)$(PREFIX)/share/pkgconfig'
CMAKE_DIR = '$(DESTDIR)$(PREFIX)/share/cmake/prof'
DOC_DIR = '$(DESTDIR)$(PREFIX)/share/doc/prof'
FILL_IN = sed -e 's|@VERSION@|$(VERSION)|' -e 's|@PREFIX@|$(subst &,\&,$(PREFIX))|'

.PHONY: install uninstall dist

# It writes nothing in the source tree, where root's files would be in the user's way.
install:
	umask 022 && mkdir -p $(INCLUDE_DIR) $(PKGCONFIG_DIR) $(CMAKE_DIR) $(DOC_DIR)
	install -m 644 $(LIBRARY) $(INCLUDE_DIR)
	install -m 644 packaging/prof-config.cmake $(CMAKE_DIR)
	install -m 644 LICENSE $(DOC_DIR)
	umask 022 && $(FILL_IN) packaging/prof.pc.in > $(PKGCONFIG_DIR)/prof.pc
	umask 022 && $(FILL_IN) packaging/prof-config-version.cmake.in > $(CMAKE_DIR)/prof-config-version.cmake

uninstall:
	rm -f $(addprefix $(INCLUDE_DIR)/,$(LIBRARY)) $(PKGCONFIG_DIR)/prof.pc
	rm -rf $(CMAKE_DIR) $(DOC_DIR)

# Of the last commit, so that one commit always gives the same tarball.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=prof-$(VERSION)/ -o $(BUILD)/prof-$(VERSION).tar.gz HEAD
