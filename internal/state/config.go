package state

import (
	"bytes"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"ibeji/internal/api"
)

const configVersion = 1

// Config is what a person may set in config.toml.
type Config struct {
	Version int `toml:"version"`
	// Name is what this machine calls itself. Empty means its host name.
	Name Name `toml:"name"`
	// Listen is where the SSH server listens. Zero means the usual port, everywhere.
	Listen   Listen `toml:"listen"`
	MDNS     bool   `toml:"mdns"`
	Keychain bool   `toml:"keychain"`
	// Notify shows prompts and news on the desktop.
	Notify bool `toml:"notify"`
	// GuestFileMB is the size of the largest file that a guest may put here.
	GuestFileMB uint32 `toml:"guest_file_mb"`
	// Push has where to send notifications.
	Push []PushURL `toml:"push"`
}

// PushSchemes are the services that notifications can go to.
var PushSchemes = []string{"ntfy", "gotify", "pushover", "telegram", "slack", "discord", "matrix", "zulip", "signal", "smtp"}

// PushURL is checked as it is read. No error repeats it, since it can hold a token.
type PushURL struct{ url.URL }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *PushURL) UnmarshalText(spelled []byte) error {
	parsed, err := url.Parse(strings.TrimSpace(string(spelled)))
	if err != nil || !slices.Contains(PushSchemes, parsed.Scheme) {
		return errors.New("a push URL is like ntfy://HOST/TOPIC, for one of: " + strings.Join(PushSchemes, ", "))
	}
	p.URL = *parsed
	return nil
}

// Name is a machine's name, checked as it is read.
type Name struct{ Text string }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Name) UnmarshalText(name []byte) error {
	if !api.IsName(string(name)) {
		return errors.New("a name has 1 to 63 letters, digits, dashes and underscores")
	}
	n.Text = string(name)
	return nil
}

// Listen is HOST:PORT, checked as it is read. With no HOST it means every address.
type Listen struct{ netip.AddrPort }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Listen) UnmarshalText(address []byte) (err error) {
	spelled := string(address)
	if port, ok := strings.CutPrefix(spelled, ":"); ok {
		spelled = "[::]:" + port
	} else if port, ok := strings.CutPrefix(spelled, "localhost:"); ok {
		spelled = "127.0.0.1:" + port
	}
	if l.AddrPort, err = netip.ParseAddrPort(spelled); err != nil {
		return errors.New("an address to listen on is IP:PORT or :PORT")
	}
	return nil
}

// LoadConfig reads config.toml, which need not exist.
func (d Dir) LoadConfig() (Config, error) {
	config, path := Config{MDNS: true, Keychain: true, Notify: true, GuestFileMB: 250}, d.Path("config.toml")
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return config, nil
	}
	if err == nil {
		content = bytes.TrimPrefix(content, []byte("\ufeff"))
		err = toml.NewDecoder(bytes.NewReader(content)).DisallowUnknownFields().Decode(&config)
	}
	if config.Version > configVersion {
		return config, TooNew(path, config.Version, configVersion)
	}
	if err != nil {
		return config, api.Errorf(api.BadState, "%s%s", path, explainTOML(err)).
			Hintf(`write it in UTF-8, with straight quotes, as in: name = "laptop", listen = ":7749", mdns = false, keychain = false, notify = false, guest_file_mb = 250, push = ["ntfy://HOST/TOPIC"]`)
	}
	return config, nil
}

func explainTOML(err error) string {
	atLine := func(problem *toml.DecodeError) string {
		line, _ := problem.Position()
		return ", line " + strconv.Itoa(line) + ": "
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return atLine(&unknown.Errors[0]) + "there is no setting " + strings.Join(unknown.Errors[0].Key(), ".")
	}
	if problem, ok := errors.AsType[*toml.DecodeError](err); ok {
		why := strings.TrimPrefix(problem.Error(), "toml: ")
		if strings.Contains(why, "struct field") || strings.Contains(why, "unexpected character") {
			why = "that is not a value which the setting takes"
		}
		return atLine(problem) + why
	}
	return ": " + err.Error()
}
