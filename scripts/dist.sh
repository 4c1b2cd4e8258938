#!/bin/sh
# Builds the release archives, the Debian packages and their checksums. `make dist` runs it.
set -eu
version=$1
out=${2:-dist}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
mkdir -p "$out"
rm -f "$out"/ibeji_* "$out/SHA256SUMS"

# build takes the file to make, and then settings for the compiler.
build() {
	program=$1
	shift
	env "$@" go build -trimpath -ldflags "-s -w -X ibeji/internal/api.release=$version" -o "$program" .
}

# What is the same for every system, laid out as under /usr.
share=$work/share
mkdir -p "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d" "$share/man/man1" "$share/doc/ibeji"
build "$work/ibeji" CGO_ENABLED=0
"$work/ibeji" completion bash >"$share/bash-completion/completions/ibeji"
"$work/ibeji" completion zsh >"$share/zsh/site-functions/_ibeji"
"$work/ibeji" completion fish >"$share/fish/vendor_completions.d/ibeji.fish"
"$work/ibeji" help --json | go run ./scripts/manpage >"$share/man/man1/ibeji.1"
cp -R README.md LICENSE docs "$share/doc/ibeji"
# install.sh makes a build for one machine, which may lack Node.js and so the web app.
cp internal/cockpit/web/node_modules/@xterm/xterm/LICENSE "$share/doc/ibeji/LICENSE.xterm.js" 2>/dev/null || true
# Most of the libraries' licences ask to go along with a binary.
for os in linux darwin; do
	GOOS=$os CGO_ENABLED=1 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' .
done | sort -u | while read -r module folder; do
	printf '\n== %s\n\n' "$module"
	find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
done >"$share/doc/ibeji/LICENSE.libraries"

package_deb() {
	root=$work/deb-$2
	mkdir -p "$root/DEBIAN" "$root/usr"
	cp -R "$1/bin" "$1/share" "$root/usr"
	mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
	mv "$root/usr/share/doc/ibeji/LICENSE" "$root/usr/share/doc/ibeji/copyright"
	gzip -9n "$root/usr/share/man/man1/ibeji.1"
	cat >"$root/DEBIAN/control" <<-END
		Package: ibeji
		Version: $version
		Architecture: $2
		Maintainer: The ibeji project
		Section: net
		Priority: optional
		Description: use two computers on one network as one
		 It pairs two machines, keeps folders in sync between them, and runs
		 commands, copies files and opens tunnels behind one gate.
	END
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/ibeji_${version}_$2.deb" >/dev/null
}

for target in ${TARGETS:-darwin/amd64 darwin/arm64 linux/amd64 linux/arm64}; do
	os=${target%/*} arch=${target#*/}
	name=ibeji_${version}_${os}_$arch
	# The Keychain and FSEvents need cgo, and so a Mac to build on.
	cgo=0
	if [ "$os" = darwin ] && [ "$(uname -s)" = Darwin ]; then cgo=1; fi
	mkdir -p "$work/$name/bin"
	build "$work/$name/bin/ibeji" GOOS="$os" GOARCH="$arch" CGO_ENABLED=$cgo
	cp -R "$share" "$work/$name"
	COPYFILE_DISABLE=1 tar -czf "$out/$name.tar.gz" -C "$work" "$name"
	if [ "$os" = linux ] && [ -z "${NO_DEB:-}" ]; then
		if command -v dpkg-deb >/dev/null; then
			package_deb "$work/$name" "$arch"
		else
			echo "There is no dpkg-deb here, so no .deb is made for $arch." >&2
		fi
	fi
done

cp scripts/install.sh "$out"
cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum ibeji_* >SHA256SUMS
else
	shasum -a 256 ibeji_* >SHA256SUMS
fi
