package login

import (
	"slices"
	"strings"

	"ibeji/internal/host"
)

// Env is a list of NAME=value pairs, with each name once.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, pair := range e {
		if nameOf(pair) == name {
			return pair[min(len(name)+1, len(pair)):]
		}
	}
	return ""
}

// With returns a copy with the pairs set. A later pair wins.
func (e Env) With(pairs ...string) Env {
	all := slices.Concat(e, pairs)
	merged := make(Env, 0, len(all))
	position := make(map[string]int, len(all))
	for _, pair := range all {
		if i, seen := position[nameOf(pair)]; seen {
			merged[i] = pair
		} else {
			position[nameOf(pair)] = len(merged)
			merged = append(merged, pair)
		}
	}
	return merged
}

func (e Env) keep(wanted func(name string) bool) Env {
	return slices.DeleteFunc(slices.Clone(e), func(pair string) bool { return pair == "" || !wanted(nameOf(pair)) })
}

func nameOf(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return name
}

// sessionVariables are those that a login manager sets, and a profile cannot.
var sessionVariables = strings.Fields(`LANG LANGUAGE TZ TMPDIR DISPLAY WAYLAND_DISPLAY XAUTHORITY
	DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK ZDOTDIR LOCALE_ARCHIVE IBEJI_HOME`)

// baseEnv takes little from the daemon. That may have started in any terminal,
// whose exported secrets and project settings are not the other machine's.
func baseEnv(account host.Account, inherited Env) Env {
	env := inherited.keep(func(name string) bool {
		return slices.Contains(sessionVariables, name) || strings.HasPrefix(name, "LC_") || strings.HasPrefix(name, "XDG_")
	})
	return withUTF8(env.With(
		"HOME="+account.Home, "USER="+account.User, "LOGNAME="+account.User, "SHELL="+account.Shell,
		"PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
	))
}

// withUTF8 fills in a locale where none was chosen.
func withUTF8(env Env) Env {
	if slices.Contains([]string{"", "C", "POSIX"}, env.Get("LANG")) {
		return env.With("LANG=" + host.UTF8Locale())
	}
	return env
}
