package stockssh

import "testing"

func TestWithInclude(t *testing.T) {
	const include = `Include "/s/config"`
	for given, want := range map[string]string{
		"":                                include + "\n",
		"Host a":                          include + "\nHost a",
		"Host a\r\n  User b\r\n":          include + "\r\nHost a\r\n  User b\r\n",
		"# mine\n  include=/s/config\r\n": "# mine\n  include=/s/config\r\n",
		"# " + include + "\n":             include + "\n# " + include + "\n",
		"Host a\n" + include + "\n":       include + "\nHost a\n" + include + "\n",
	} {
		got := withInclude(given, "/s/config")
		if got != want || withInclude(got, "/s/config") != got {
			t.Errorf("%q became %q", given, got)
		}
	}
	if !namesHost("host=a desktop\r\n", "desktop") || namesHost("Host desktop2\nHostName desktop", "desktop") {
		t.Error("an entry for the host was missed, or imagined")
	}
}
