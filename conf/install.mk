# make install [PREFIX=/usr/local] [DESTDIR=], make uninstall, make deb, make dist

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define HBFERRY_VERSION "\(.*\)"/\1/p' src/cli/help.h)
ROOT = $(DESTDIR)$(PREFIX)
ZSH_FUNCTIONS ?= share/zsh/site-functions
DEB_MAINTAINER ?= The hbferry maintainers
DEB_TREE := build/deb/debian/hbferry

.PHONY: install uninstall deb dist

build/help/%: build/hbferry
	@mkdir -p $(@D)
	build/hbferry help $* > $@.new && mv $@.new $@

install: build/hbferry build/help/man build/help/bash build/help/zsh
	install -D build/hbferry "$(ROOT)/bin/hbferry"
	install -Dm644 build/help/man "$(ROOT)/share/man/man1/hbferry.1"
	install -Dm644 build/help/bash "$(ROOT)/share/bash-completion/completions/hbferry"
	install -Dm644 build/help/zsh "$(ROOT)/$(ZSH_FUNCTIONS)/_hbferry"
	install -Dm644 -t "$(ROOT)/share/doc/hbferry" README.md CHANGELOG.md LICENSE
	install -Dm644 -t "$(ROOT)/share/doc/hbferry/docs" docs/*
	install -Dm644 -t "$(ROOT)/share/doc/hbferry/conf" conf/*.conf conf/*.yaml
	install -D -t "$(ROOT)/share/doc/hbferry/conf/yarn" conf/yarn/*
	sed 's|@PREFIX@|$(PREFIX)|' conf/hbferry-sync@.service | \
		install -Dm644 /dev/stdin "$(ROOT)/lib/systemd/system/hbferry-sync@.service"

uninstall:
	cd "$(ROOT)" && rm -rf bin/hbferry share/man/man1/hbferry.1 share/bash-completion/completions/hbferry \
		$(ZSH_FUNCTIONS)/_hbferry share/doc/hbferry lib/systemd/system/hbferry-sync@.service

deb: build/hbferry
	rm -rf build/deb
	umask 022 && $(MAKE) --no-print-directory install DESTDIR=$(DEB_TREE) PREFIX=/usr \
		ZSH_FUNCTIONS=share/zsh/vendor-completions
	strip $(DEB_TREE)/usr/bin/hbferry
	gzip -9n $(DEB_TREE)/usr/share/man/man1/hbferry.1
	install -d -m755 $(DEB_TREE)/DEBIAN
	touch build/deb/debian/control
	depends=$$(cd build/deb && dpkg-shlibdeps -O debian/hbferry/usr/bin/hbferry) && \
		printf '%s\n' 'Package: hbferry' 'Version: $(VERSION)' "Architecture: $$(dpkg --print-architecture)" \
		'Maintainer: $(DEB_MAINTAINER)' "Depends: $${depends#*=}" 'Section: database' 'Priority: optional' \
		'Description: copy HBase tables between live clusters' > $(DEB_TREE)/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB_TREE) build

dist:
	@mkdir -p build
	git archive --prefix=hbferry-$(VERSION)/ -o build/hbferry-$(VERSION).tar.gz HEAD
