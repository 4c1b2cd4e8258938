package host

import "testing"

func TestParseAccount(t *testing.T) {
	for line, want := range map[string]Account{
		"dev:x:1000:1000:Dev,,,:/home/dev:/bin/bash\n":       {"dev", "/home/dev", "/bin/bash"},
		"dev:********:501:20::0:0:Dev:/Users/dev:/bin/zsh\n": {"dev", "/Users/dev", "/bin/zsh"},
		"": {},
	} {
		if got := parseAccount(line); got != want {
			t.Errorf("%q gave %+v", line, got)
		}
	}
}

func TestDeviceName(t *testing.T) {
	for hostname, want := range map[string]string{"Studio-MacBook-Pro.local": "studio-macbook-pro", "dev’s mac (2)": "dev-s-mac-2", "localhost.localdomain": "machine", "": "machine"} {
		if got := deviceName(hostname); got != want {
			t.Errorf("%q gave %q", hostname, got)
		}
	}
}
