package folder

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"ibeji/internal/api"
	"ibeji/sync/plan"
	"ibeji/sync/watch"
)

func TestRulesHoldWhileTheyAreSaved(t *testing.T) {
	for name, begin := range map[string]func(string) error{"moved aside": os.Remove, "truncated": func(path string) error { return os.Truncate(path, 0) }} {
		synctest.Test(t, func(t *testing.T) {
			check := func(err error) {
				if err != nil {
					t.Error(err)
				}
			}
			root := t.TempDir()
			rules := filepath.Join(root, plan.GitRules)
			save := func() { check(os.WriteFile(rules, []byte("data"), 0o644)) }
			save()
			check(os.WriteFile(filepath.Join(root, "data"), nil, 0o644))
			f, err := Open(Options{
				Root: root, State: t.TempDir(), Allows: func(api.Capability) bool { return false },
				Watch: func(string, string, *watch.Watcher) (watch.Source, error) { return nil, os.ErrInvalid },
			})
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			check(f.Scan(true))
			f.Report()

			check(begin(rules))
			defer time.AfterFunc(50*time.Millisecond, save).Stop()
			if check(f.Scan(true)); f.HasNews() {
				t.Errorf("with the rules %s, the scan reports %v", name, f.Report())
			}
		})
	}
}
