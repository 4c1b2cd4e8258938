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

func openPolled(t *testing.T, root string) *Folder {
	f, err := Open(Options{
		Root: root, State: t.TempDir(), Allows: func(api.Capability) bool { return false },
		Watch: func(string, string, *watch.Watcher) (watch.Source, error) { return nil, os.ErrInvalid },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func TestNewSecretWaitsForItsRule(t *testing.T) {
	for _, then := range []struct {
		name, arrives string
		exact         bool
		want          plan.Kind
	}{{"its rule", plan.GitRules, false, plan.Ignored}, {"a lull", "", false, plan.File}, {"a barrier", "more", true, plan.File}} {
		synctest.Test(t, func(t *testing.T) {
			f := openPolled(t, t.TempDir())
			secretAfter := func(arrives string, exact bool) plan.Kind {
				if arrives != "" && os.WriteFile(filepath.Join(f.Root, arrives), []byte(".env"), 0o644) != nil {
					t.Fatal("cannot write", arrives)
				}
				time.Sleep(2 * max(lullTime, pollEvery))
				if err := f.Scan(exact); err != nil {
					t.Fatal(err)
				}
				return f.index.Get(".env").Kind
			}
			for _, name := range []string{".env", "a", "b"} {
				if got := secretAfter(name, false); got != plan.Absent {
					t.Fatalf("while %s arrived, it was taken as kind %d", name, got)
				}
			}
			if got := secretAfter(then.arrives, then.exact); got != then.want {
				t.Errorf("after %s it is of kind %d, not %d", then.name, got, then.want)
			}
		})
	}
}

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
			f := openPolled(t, root)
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
