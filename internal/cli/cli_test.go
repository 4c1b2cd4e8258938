package cli

import (
	"fmt"
	"strings"
	"testing"

	"ibeji/internal/api"
)

func TestPathsInASpace(t *testing.T) {
	for _, each := range []struct{ cwd, given, want string }{
		{"/atlas/src", "a b", `"src" ["a" "b"]`},
		{"/atlas/src", "/atlas/b", `"" ["b"]`},
		{"/atlas/src", "a /atlas/b", `"" ["src/a" "b"]`},
		{"/elsewhere", "a /atlas/b /c", `"" ["a" "b" "/c"]`},
	} {
		from, spelled := pathsIn("/atlas", each.cwd, strings.Fields(each.given))
		if got := fmt.Sprintf("%q %q", from, spelled); got != each.want {
			t.Errorf("%s in %s gave %s", each.given, each.cwd, got)
		}
	}
}

func TestGrepGivesUpOnAMatchWithNoEnd(t *testing.T) {
	if _, err := newMatchPrinter(api.SearchRequest{}, false).Write(make([]byte, 2<<20)); !api.Is(err, api.Failed) {
		t.Errorf("got %v", err)
	}
}
