package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"ibeji/internal/scratch"
)

// input is a file or folder for rows to work on. Its script makes it at "$1", once for all rows.
type input struct{ name, script string }

var (
	// Its rule files would have ibeji leave out files that rsync takes.
	goTree = input{"tree", `cp -r "$(go env GOROOT)/src" "$1" && chmod -R u+w "$1" && find "$1" -name .gitignore -delete`}
	// thousandFiles is for clients that take several round trips over each.
	thousandFiles = input{"part", `mkdir "$1" && cd "$(go env GOROOT)/src" && find net go os -type f | head -1000 | xargs cp --parents --no-preserve=mode -t "$1"`}
	// The date pins every dependency: 1,320 packages, 41,600 entries, 340 MB. The rule brings in what a space would ignore.
	nodeModules = input{"app", `npm install --prefix "$1" --cache "$1.cache" --ignore-scripts --no-audit --no-fund --before 2025-07-01 react-scripts@5.0.1 &&
		rm -r "$1.cache" && echo '!*' >"$1/.ibejiignore"`}
	tinyFiles  = input{"tiny", `for d in $(seq 1000); do mkdir -p "$1/$d" && seq "$d"00 "$d"99 | split -l1 - "$1/$d/"; done`}
	wideFolder = input{"wide", `mkdir "$1" && seq 50000 | split -l1 -a5 -d - "$1/entry-"`}
	deepTree   = input{"deep", `for d in $(seq 500); do mkdir "$1" && seq "$d"00 "$d"19 | split -l1 - "$1/"; set -- "$1/d"; done`}
	// Its two branches differ in 2,000 files, of which 100 are in only one.
	repository = input{"repository", goTree.script + ` && cd "$1" && export HOME="$1" && git init -qb one && git config gc.auto 0 &&
		git config user.name bench && git config user.email bench@localhost && git add -A && git commit -qm one && git switch -qc two &&
		git ls-files '*.go' | awk 'NR % 3 == 0' | head -2000 >.git/picked && head -100 .git/picked | xargs rm &&
		tail -n +101 .git/picked | xargs sed -i '1i // two' && git commit -qam two`}

	smallFile = input{"small", `head -200 "$(go env GOROOT)/src/` + edited + `" >"$1"`}
	buildLog  = input{"log", `seq -f 'compiling unit %.0f of a long build, with nothing to report' 200000 >"$1"`}
)

func randomFile(mebibytes int) input {
	return input{fmt.Sprint("random", mebibytes), fmt.Sprintf(`head -c %dM /dev/urandom >"$1"`, mebibytes)}
}

// plant puts a copy of an input in a machine's home, and returns its path.
func (l *lab) plant(ctx context.Context, m *scratch.Machine, wanted input) (string, error) {
	made, planted := filepath.Join(l.inputs, wanted.name), filepath.Join(m.Home, wanted.name)
	if _, missing := os.Stat(made); missing != nil {
		if err := shell(ctx, `rm -rf "$1" && (`+wanted.script+`) && mv "$1" "$2"`, made+".unfinished", made); err != nil {
			return "", err
		}
	}
	return planted, shell(ctx, `cp -r "$1" "$2" && sync`, made, planted)
}

func shell(ctx context.Context, script string, args ...string) error {
	if output, err := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %.500s", script, err, output)
	}
	return nil
}
