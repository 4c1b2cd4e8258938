LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
PREFIX ?= $(HOME)/.local

# Only macOS has a use for cgo (the Keychain). Without it, a command starts sooner.
CGO := $(if $(filter Darwin,$(shell uname -s)),$(shell go env CGO_ENABLED),0)
# The race detector needs a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build install demo test lint cross bench

build:
	CGO_ENABLED=$(CGO) go build -trimpath -o bin/ibeji .

install: build
	install -d $(PREFIX)/bin
	install bin/ibeji $(PREFIX)/bin/ibeji

demo: build
	bin/ibeji demo

# Most end-to-end tests only wait, so many can run at once.
test:
	go test $(RACE) -parallel 6 -count 1 ./...

lint:
	go vet ./...
	go run $(LINTER) run

cross:
	set -e; for target in darwin/amd64 darwin/arm64 linux/arm64; do \
		export GOOS=$${target%/*} GOARCH=$${target#*/} CGO_ENABLED=0; \
		go build -o /dev/null .; \
	done
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go vet ./...
	go run ./scripts/darwincheck

bench: build
	go run ./scripts/bench $(if $(ONLY),-only '$(value ONLY)')
