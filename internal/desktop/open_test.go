package desktop

import (
	"fmt"
	"testing"

	"ibeji/internal/api"
)

func TestOpeners(t *testing.T) {
	page := api.OpenRequest{URL: "http://x/a b;c"}
	for want, got := range map[string][][]string{
		`[["open" "http://x/a b;c"]]`:                                       openers("darwin", "", page),
		`[["open" "-a" "Visual Studio Code"]]`:                              openers("darwin", "lynx", api.OpenRequest{App: "Visual Studio Code"}),
		`[["firefox" "-P" "http://x/a b;c"] ["xdg-open" "http://x/a b;c"]]`: openers("linux", "firefox -P %s", page),
		`[["Gimp"] ["gimp"] ["gtk-launch" "Gimp"]]`:                         openers("linux", "", api.OpenRequest{App: "Gimp"}),
	} {
		if fmt.Sprintf("%q", got) != want {
			t.Errorf("got %q, and not %s", got, want)
		}
	}
}
