LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
ACTIONLINT := github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
PREFIX ?= $(HOME)/.local

# Only macOS has a use for cgo (the Keychain). Without it, a command starts sooner.
CGO := $(if $(filter Darwin,$(shell uname -s)),$(shell go env CGO_ENABLED),0)
# The race detector needs a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# It is the last tag or else 0.0.0, and the commit unless that is the tag's.
VERSION ?= $(shell (git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-g$$(git describe --always --dirty --exclude '*' 2>/dev/null)) | sed 's/^v//; s/-/+/; s/-/./g')

WEB := internal/cockpit/web
BUNDLE := internal/cockpit/static/app.js
DIST_NEEDS := $(BUNDLE)

.PHONY: build web install demo dist test test-dist soak fuzz lint cross bench

build: web
	CGO_ENABLED=$(CGO) go build -trimpath -ldflags '-X ibeji/internal/api.release=$(VERSION)' -o bin/ibeji .

# All else works without the phone's web app, so its failure stops nothing but a release.
web:
	@if command -v npm >/dev/null; then $(MAKE) -s $(BUNDLE) || echo "The phone's web app could not be built." >&2; \
	else echo "There is no npm here, so the phone's web app is left out." >&2; fi

$(BUNDLE): $(WEB)/node_modules $(wildcard $(WEB)/src/*)
	npm run --silent --prefix $(WEB) build

$(WEB)/node_modules: $(WEB)/package-lock.json
	npm ci --prefix $(WEB) --ignore-scripts --no-audit --no-fund --loglevel error
	touch $@

install: build
	install -d $(PREFIX)/bin
	install bin/ibeji $(PREFIX)/bin/ibeji

demo: build
	bin/ibeji demo

dist: $(DIST_NEEDS)
	scripts/dist.sh '$(VERSION)'

# Most end-to-end tests only wait, so many can run at once.
test: web
	go test $(RACE) -parallel 6 -count 1 ./...

# These build for every system, so they are run apart.
test-dist: $(BUNDLE)
	go test -tags dist -run Dist -count 1 ./internal/e2e

# `make test` has a short version of this.
soak:
	SOAK=full go test -v -run 'Soak$(ONLY)' -parallel 16 -count 1 -timeout 40m ./internal/e2e

# Each parser of another machine's bytes, in turn. What one finds is saved under testdata/fuzz, where `make test` runs it.
FUZZTIME ?= 10m
fuzz:
	set -e; for file in $$(git ls-files '*/fuzz_test.go'); do \
		go test -run '^$$' -fuzz . -fuzztime $(FUZZTIME) -fuzzminimizetime 20x ./$$(dirname $$file); \
	done

lint: $(WEB)/node_modules
	go vet -tags dist ./...
	go run $(LINTER) run --build-tags dist
	go run $(ACTIONLINT)
	shellcheck scripts/*.sh .ci/run
	npm run --silent --prefix $(WEB) check
	$(WEB)/node_modules/.bin/oxlint --deny-warnings internal/e2e/testdata/mcpclient/client.js

cross:
	set -e; for target in darwin/amd64 darwin/arm64 linux/arm64; do \
		export GOOS=$${target%/*} GOARCH=$${target#*/} CGO_ENABLED=0; \
		go build -trimpath -o /dev/null .; \
	done
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go vet -trimpath ./...
	go run ./scripts/darwincheck

bench: build
	go run ./scripts/bench $(if $(ONLY),-only '$(value ONLY)')
