package state

import (
	"os"
	"strings"
	"testing"

	"ibeji/internal/api"
)

func loadConfig(t *testing.T, content string) (Config, error) {
	dir := Dir(t.TempDir())
	if err := os.WriteFile(dir.Path("config.toml"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir.LoadConfig()
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	got, err := loadConfig(t, "\ufeff# mine\r\n\r\nname='desk' # here\r\n  listen = \":8000\"\r\nmdns = false")
	if err != nil || got.Name.Text != "desk" || got.Listen.String() != "[::]:8000" || got.MDNS || !got.Keychain {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestBadConfigNamesTheLine(t *testing.T) {
	for content, want := range map[string]string{
		"\nmnds = false": "line 2: there is no setting mnds", "\n\nmdns = 'no'": "line 3", "\nname = 'my desk'": "line 2: a name has",
		"\nlisten = '7749'": "line 2: an address", "name = desk": "line 1", "version = 2\nnew = 1": "has format 2",
	} {
		if _, err := loadConfig(t, content); !api.Is(err, api.BadState) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestLongStateFolderIsExplained(t *testing.T) {
	t.Setenv("IBEJI_HOME", "/"+strings.Repeat("x", 100))
	if _, err := Locate(); !api.Is(err, api.BadState) {
		t.Errorf("got %v", err)
	}
}
