// Package paths classifies paths: how another machine's are read, which are
// private, and which are git's.
package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"ibeji/sync/plan"
)

// NamesHome reports whether a path is "~", or starts with "~/".
func NamesHome(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// Relative returns a path relative to a folder, if by its spelling it is that
// folder or lies under it. It looks at no disk.
func Relative(path, folder string) (relative string, ok bool) {
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// UnderHome resolves a path as another machine means it: "~/x" and "x" start from home.
func UnderHome(home, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if NamesHome(path) {
		path = path[1:]
	}
	return filepath.Join(home, path)
}

// OnDisk is UnderHome for this machine's disk, where ".." after a symlink is the folder above its target.
func OnDisk(home, path string) string {
	if !strings.Contains(path, "..") || len(path) > MaxLength {
		return UnderHome(home, path)
	}
	names := strings.Split(path, "/")
	at := UnderHome(home, names[0]+"/")
	for _, name := range names[1:] {
		if name == ".." {
			if resolved, err := filepath.EvalSymlinks(at); err == nil {
				at = resolved
			}
		}
		at = filepath.Join(at, name)
	}
	return at
}

// MaxLength is in bytes, and no less than any system opens.
const MaxLength = 4096

// Real resolves the symlinks in as much of an absolute path as exists.
func Real(path string) (string, error) {
	if len(path) > MaxLength {
		return "", syscall.ENAMETOOLONG
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	// A dangling symlink does exist, and stays an error.
	if _, missing := os.Lstat(path); missing != nil {
		parent, err := Real(filepath.Dir(path))
		return filepath.Join(parent, filepath.Base(path)), err
	}
	return resolved, err
}

// Inside returns a real path relative to a folder, if it is that folder or lies
// under it. It goes by the folder's identity too, since a disk may fold case.
func Inside(path, folder string) (relative string, ok bool) {
	if relative, ok := Relative(path, folder); ok {
		return relative, true
	}
	if len(path) < len(folder) || !strings.EqualFold(path[:len(folder)], folder) || len(path) > len(folder) && path[len(folder)] != '/' {
		return "", false
	}
	a, errA := os.Stat(folder)
	b, errB := os.Stat(path[:len(folder)])
	return filepath.Join(".", path[len(folder):]), errA == nil && errB == nil && os.SameFile(a, b)
}

// PrivateUnderHome reports whether a path relative to home is in one of its private parts.
func PrivateUnderHome(relative string) bool {
	top, _, _ := strings.Cut(relative, "/")
	folded := Fold(top)
	return top != "." && (folded == "" || folded[0] == '.') || folded == "library" || folded == "snap"
}

var (
	secretNames   = strings.Fields(".env .envrc .netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .dev.vars credentials credentials.json secrets.json secrets.yaml secrets.yml secrets.toml")
	secretEndings = strings.Fields(".env .pem .key .p12 .pfx .p8 .jks .keystore .kdbx .ppk .tfstate .tfstate.backup .tfvars")
	secretStarts  = strings.Fields(".env. id_rsa id_dsa id_ecdsa id_ed25519")
	sampleEndings = strings.Fields(".example .sample .template .dist .pub")
)

// IsSecret reports whether a file is named like a secret, or is a conflict copy, backup or swap file of one.
func IsSecret(name string) bool {
	name = strings.Trim(unnumbered(plan.Unmarked(Fold(name))), "#~")
	switch ending := filepath.Ext(name); ending {
	case ".bak", ".old", ".orig":
		return namesSecret(strings.TrimSuffix(name, ending))
	case ".swp":
		// Vim puts a dot in front, unless there is one.
		name = strings.TrimSuffix(name, ending)
		return namesSecret(name) || namesSecret(strings.TrimPrefix(name, "."))
	default:
		return namesSecret(name)
	}
}

func namesSecret(name string) bool {
	ends := func(ending string) bool { return strings.HasSuffix(name, ending) }
	starts := func(start string) bool { return strings.HasPrefix(name, start) }
	return !slices.ContainsFunc(sampleEndings, ends) &&
		(slices.Contains(secretNames, name) || slices.ContainsFunc(secretEndings, ends) || slices.ContainsFunc(secretStarts, starts))
}

// unnumbered takes away the number that a second file of one name gets, as in "credentials-2.json".
func unnumbered(name string) string {
	dash := strings.LastIndexByte(name, '-')
	if rest := strings.TrimLeft(name[dash+1:], "0123456789"); dash > 0 && len(rest) < len(name[dash+1:]) && (rest == "" || rest[0] == '.') {
		return name[:dash] + rest
	}
	return name
}

// Fold returns a name as the most lenient disk reads it: in any case, without the
// characters that HFS+ skips, and without the ending that FAT and NTFS trim.
func Fold(name string) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		switch {
		case r <= unicode.MaxASCII:
			return unicode.ToLower(r)
		case unicode.Is(unicode.Cf, r):
			return -1
		default:
			return unicode.ToLower(unicode.ToUpper(r))
		}
	}, name), ". ")
}

// mayStartWith spares most names the folding.
func mayStartWith(name, letters string) bool {
	return name != "" && (name[0] > unicode.MaxASCII || strings.IndexByte(letters, name[0]) >= 0)
}

// IsGit reports whether some disk would take a name for ".git".
func IsGit(name string) bool {
	if !mayStartWith(name, ".gG") {
		return false
	}
	name, _, _ = strings.Cut(name, ":")
	name = Fold(name)
	return name == ".git" || name == "git~1"
}

// Staging starts the name of a folder in which files are put together.
const Staging = ".ibeji-staging"

// IsStaging reports whether some disk would take a name for such a folder's.
func IsStaging(name string) bool {
	return mayStartWith(name, ".") && strings.HasPrefix(Fold(name), Staging)
}
