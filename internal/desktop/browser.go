package desktop

import (
	"ibeji/internal/state"
	"ibeji/internal/text"
)

// WriteBrowser makes the program that a job of the twin's gets as BROWSER, and returns its
// path. It opens a URL on the twin. Many programs take BROWSER for one word, so it is a script.
func WriteBrowser(dir state.Dir, executable string) (string, error) {
	script := "#!/bin/sh\n# Written by ibeji, which replaces it.\n"
	if state.IsCustom() {
		script += "export IBEJI_HOME=" + text.Quote(string(dir)) + "\n"
	}
	script += "exec " + text.Quote(executable) + " open -- \"$1\" >&2\n"
	path := dir.Path("browser")
	return path, state.Refresh(path, script, 0o700)
}
