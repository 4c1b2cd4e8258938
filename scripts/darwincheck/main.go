// Command darwincheck type-checks ibeji as a macOS build with cgo sees it, on a
// machine that has no macOS headers to compile against.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir   string
	GoFiles, CgoFiles []string
	ImportMap         map[string]string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,CgoFiles,ImportMap", ".")
	list.Env, list.Stderr = append(os.Environ(), "GOOS=darwin", "GOARCH=arm64", "CGO_ENABLED=1"), os.Stderr
	listing, err := list.Output()
	if err != nil {
		return err
	}
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	// Each package is listed after those that it imports.
	for packages := json.NewDecoder(bytes.NewReader(listing)); ; {
		var next listed
		if err := packages.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if checked[next.ImportPath] == nil {
			if checked[next.ImportPath], err = check(next, checked); err != nil {
				return err
			}
		}
	}
	fmt.Printf("%d packages type-check for darwin with cgo\n", len(checked))
	return nil
}

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

// check reports errors only in our own code. In others', C's types are unknown.
func check(pkg listed, checked map[string]*types.Package) (*types.Package, error) {
	ours := strings.Split(pkg.ImportPath, "/")[0] == "ibeji"
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
		file, err := parser.ParseFile(positions, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	var problems []error
	config := types.Config{
		FakeImportC:      true,
		IgnoreFuncBodies: !ours,
		Sizes:            types.SizesFor("gc", "arm64"),
		Error:            func(err error) { problems = append(problems, err) },
		Importer: importer(func(path string) (*types.Package, error) {
			if vendored, ok := pkg.ImportMap[path]; ok {
				path = vendored
			}
			return checked[path], nil
		}),
	}
	result, _ := config.Check(pkg.ImportPath, positions, files, nil)
	if !ours {
		return result, nil
	}
	return result, errors.Join(problems...)
}
