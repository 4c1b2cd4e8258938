package sshd

import (
	"testing"

	"ibeji/internal/api"
)

func TestSignalsOutsideTheStandardAreExtensions(t *testing.T) {
	for name, want := range map[string]string{"TERM": "TERM", "USR2": "USR2", "BUS": "BUS@ibeji", "XCPU": "XCPU@ibeji"} {
		if got := signalName(name); got != want {
			t.Errorf("%s is sent as %s", name, got)
		}
	}
}

func TestSideOfNoLengthIsIgnored(t *testing.T) {
	for asked, want := range map[windowSize]api.Size{
		{}:                          {Columns: 80, Rows: 24},
		{Columns: 100}:              {Columns: 100, Rows: 24},
		{Columns: 1 << 20, Rows: 5}: {Columns: 65535, Rows: 5},
	} {
		if got := asked.over(api.Size{Columns: 80, Rows: 24}); got != want {
			t.Errorf("%+v gave %+v", asked, got)
		}
	}
}
