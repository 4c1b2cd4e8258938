package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
)

// remotePath reads [DEVICE:]PATH, where a DEVICE left out is the twin.
func remotePath(given string) (device string, path api.Raw) {
	home, _ := os.UserHomeDir()
	if rest, onTwin := strings.CutPrefix(given, ":"); onTwin {
		return "", api.Raw(cmp.Or(rest, "~"))
	}
	device, spelled := api.RemotePath(given, home)
	return device, api.Raw(cmp.Or(spelled, "~"))
}

// withPathHint explains a path that is not found, and may not have been meant as one.
func withPathHint(cmd *cobra.Command, given string, err error) error {
	if api.Is(err, api.NotFound) && given != "" && !strings.Contains(given, ":") {
		return api.AsError(err).Hintf("that was taken for a path from the twin's home; usage: %s", useLine(cmd))
	}
	return err
}

// remarkLeftOut says which private paths were passed over.
func remarkLeftOut(private api.Some) {
	if private.Count > 0 {
		remark("ibeji: left out as private, unless --private asks for them: %s", private.Brief())
	}
}
