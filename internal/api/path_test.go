package api

import "testing"

func TestAPathUnderHomeKeepsItsSpelling(t *testing.T) {
	for given, want := range map[string]string{
		"/home/me": "~", "/home/me/new/": "~/new/", "/home/me/a/.": "~/a/.", "/home/me/link/../x": "~/link/../x",
		"/home/meadow": "/home/meadow", "/etc/": "/etc/", "x/": "x/", "desktop:/home/me/x": "/home/me/x",
	} {
		if _, got := RemotePath(given, "/home/me/"); got != want {
			t.Errorf("%s became %s, not %s", given, got, want)
		}
	}
	for _, home := range []string{"", "/"} {
		if _, got := RemotePath("/", home); got != "/" {
			t.Errorf("with home at %q, the root became %s", home, got)
		}
	}
}
