#!/bin/sh
# Installs ibeji for this user. It needs no root.
set -eu

usage() {
	cat <<'END'
usage: install.sh [--force] [--yes] [SOURCE]

SOURCE is one of:
  an archive     ibeji_VERSION_OS_ARCH.tar.gz, as a path or a URL, with SHA256SUMS beside it
  a folder       that holds such archives (the default is the folder of this script)
  a git URL      or a checkout, whose last commit is built; that needs git, make and Go

  --yes     answer yes to every question
  --force   install although this version is there, or another file has its place
  --help    show this

The program goes in ~/.local/share/ibeji, and a link to it in a writable folder on PATH.
END
}

fail() {
	printf 'install.sh: %s\n' "$@" >&2
	exit 1
}

# agree is false with no terminal, where nobody could answer.
agree() {
	if [ -n "$force$yes" ]; then return 0; fi
	if [ ! -t 0 ]; then
		echo "$1 Nothing was changed; --force would go on." >&2
		return 1
	fi
	printf '%s %s [y/N] ' "$1" "$2" >&2
	read -r answer || true
	case $answer in [yY] | [yY][eE][sS]) return 0 ;; *) return 1 ;; esac
}

this_system() {
	case $(uname -m) in
	x86_64 | amd64) arch=amd64 ;;
	arm64 | aarch64) arch=arm64 ;;
	*) fail "ibeji is not built for $(uname -m)" ;;
	esac
	os=$(uname -s | tr '[:upper:]' '[:lower:]')
}

# fetch copies a path or a URL.
fetch() {
	case $1 in
	*://*) curl -fsSL -o "$2" "$1" ;;
	*) cp "$1" "$2" ;;
	esac
}

checksum() {
	if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# unpack verifies an archive, and leaves its content in $work/release.
unpack() {
	name=$(basename "${1%%\?*}" | sed 's/%2[Bb]/+/g')
	case $name in *_"${os}_$arch".tar.gz) ;; *) fail "that is no archive for this machine" "give one whose name ends in _${os}_$arch.tar.gz" ;; esac
	fetch "$1" "$work/archive" || fail "cannot get $1"
	fetch "$(dirname "$1")/SHA256SUMS" "$work/sums" || fail "there is no SHA256SUMS beside $name, so it cannot be verified" "get that from the same release"
	listed=$(tr -d '\r' <"$work/sums" | awk -v name="$name" '$2 == name || $2 == "*" name { print $1 }')
	[ "$listed" = "$(checksum "$work/archive")" ] || fail "$name does not match SHA256SUMS, so nothing was installed" "get both again"
	mkdir "$work/release"
	tar -xzf "$work/archive" -C "$work/release" --strip-components 1 --no-same-owner
}

unpack_from_folder() {
	[ -f "$1/SHA256SUMS" ] || fail "$1 is no folder with a SHA256SUMS" "name an archive or a git URL; see --help"
	unpack "$1/$(tr -d '\r*' <"$1/SHA256SUMS" | awk -v end="_${os}_$arch.tar.gz" 'index($2, end) { name = $2 } END { print name }')"
}

build() {
	for tool in git make go; do
		command -v $tool >/dev/null || fail "building needs $tool" "install it, or give a release archive"
	done
	git clone --quiet -- "$1" "$work/source" || fail "cannot clone $1"
	echo "Building ibeji. The first time, that takes a minute or two." >&2
	TARGETS=$os/$arch NO_DEB=1 make -s -C "$work/source" dist DIST_NEEDS=web || fail "the build failed" "it needs Go 1.27 or later"
	unpack_from_folder "$work/source/dist"
}

on_path() {
	case ":$PATH:" in *":$1:"* | *":$1/:"*) return 0 ;; *) return 1 ;; esac
}

# link_folder keeps to where ibeji is, and passes over the folders of package managers and projects.
link_folder() {
	if found=$(command -v ibeji) && [ -w "$(dirname "$found")" ] && { [ ! -L "$found" ] || [ "$(readlink "$found")" = "$program" ]; }; then
		case $found in /usr/bin/* | /bin/* | [!/]*) ;; *) dirname "$found" && return ;; esac
	fi
	for folder in "$HOME/.local/bin" "$HOME/bin"; do
		if on_path "$folder" && mkdir -p "$folder" 2>/dev/null && [ -w "$folder" ]; then echo "$folder" && return; fi
	done
	IFS=:
	for folder in $PATH; do
		case $folder in [!/]* | /usr/bin | /bin | */sbin | *node_modules* | *venv* | */versions/* | */shims | */go/bin | *conda* | */envs/* | */.*/*) continue ;; esac
		if [ -d "$folder" ] && [ -w "$folder" ]; then echo "$folder" && return; fi
	done
	echo "$HOME/.local/bin"
}

force='' yes='' source=''
for argument; do
	case $argument in
	--force) force=1 ;;
	--yes | -y) yes=1 ;;
	--help | -h) usage && exit ;;
	-*) echo "install.sh: there is no option $argument" >&2 && usage >&2 && exit 2 ;;
	*) [ -z "$source" ] || fail "give one source"; source=$argument ;;
	esac
done
if [ -z "$source" ]; then
	source=$(dirname "$0")
	if [ -e "$source/../.git" ] && [ ! -f "$source/SHA256SUMS" ]; then source=$source/..; fi
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
this_system
case $source in
*.tar.gz | *.tar.gz\?*) unpack "$source" ;;
*.deb) fail "that is a Debian package" "install it with: sudo apt install ./$(basename "$source")" ;;
*:*) build "$source" ;;
*) if [ ! -f "$source/SHA256SUMS" ] && { [ -e "$source/.git" ] || [ -f "$source/HEAD" ]; }; then build "$source"; else unpack_from_folder "$source"; fi ;;
esac

data=$HOME/.local/share
program=$data/ibeji/ibeji
link=$(link_folder)/ibeji
version=$("$work/release/bin/ibeji" --version) || fail "the program does not run here" "if TMPDIR does not allow programs, set it to a folder that does"
if [ -e "$link" ] && [ "$("$link" --version 2>/dev/null)" = "$version" ]; then
	agree "$version is installed already." "Install it again?" || exit 0
elif { [ -e "$link" ] || [ -L "$link" ]; } && [ "$(readlink "$link")" != "$program" ]; then
	agree "$link is there, and is not this script's." "Replace it?" || exit 1
fi

# By a rename, so that a running daemon finds the old program or the new, and goes over to that by itself.
mkdir -p "$data/ibeji" "$(dirname "$link")"
cp "$work/release/bin/ibeji" "$program.new"
mv -f "$program.new" "$program"
cp -R "$work/release/share/." "$data"
[ "$(readlink "$link" || true)" = "$program" ] || ln -sf "$program" "$link"

echo "Installed $version as $link."
if ! on_path "$(dirname "$link")"; then
	echo "No folder on PATH is writable, so add this to your shell's profile: export PATH=\"\$HOME/.local/bin:\$PATH\"" >&2
elif ! cmp -s "$(command -v ibeji)" "$link"; then
	echo "$(command -v ibeji) comes before it on PATH. Remove that one." >&2
fi
echo "Next, run ibeji on both machines."
