package paths

import (
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for _, c := range []struct {
		is      func(string) bool
		yes, no string
	}{
		{IsSecret, ".env .ENV .env.local prod.env id_ed25519 tls.pem a.key terraform.tfstate secrets.conflict-from-desktop.yaml .npmrc.CONFLICT-from-desktop-2", ".env.example .env.conflict-from-desktop.example id_ed25519.pub environment.go keys.go"},
		{IsSecret, ".env~ #.env# secrets.yaml~ a.key.bak tls.pem.orig .npmrc.old .secrets.yaml.swp .netrc.swp a.key-2.bak", "notes.txt~ .main.go.swp .env.example~ .bak ~"},
		{IsGit, ".git .GIT .git. git~1 .g\u200cit .git:x", ".github .gitignore git x.git"},
		{PrivateUnderHome, ".ssh .config/nvim Library/x library snap", ". code code/.hidden snapshots"},
	} {
		for want, names := range map[bool]string{true: c.yes, false: c.no} {
			for name := range strings.FieldsSeq(names) {
				if c.is(name) != want {
					t.Errorf("%q: want %t", name, want)
				}
			}
		}
	}
}
