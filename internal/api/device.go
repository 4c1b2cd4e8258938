package api

import "runtime/debug"

// release is set by the linker in a release build.
var release string

// Version is this binary's release.
func Version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" && build.Main.Version != "" {
		return build.Main.Version
	}
	return "dev"
}

// Daemon describes this machine's running daemon.
type Daemon struct {
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	PID         int      `json:"pid"`
	Fingerprint string   `json:"fingerprint"`
	Addresses   []string `json:"addresses"`
}

// LinkStatus is "live", or the Code that a call to the device would fail with.
type LinkStatus string

// Live is the status of a device that answers.
const Live LinkStatus = "live"

// Device is another machine as this one knows it.
type Device struct {
	Name      string     `json:"name"`
	Addresses []string   `json:"addresses"`
	Status    LinkStatus `json:"status"`
	// Mode is how the device treats this machine, when last heard from.
	Mode Mode `json:"mode"`
	// LocalMode is how this machine treats the device.
	LocalMode   Mode    `json:"local_mode"`
	Fingerprint string  `json:"fingerprint"`
	RoundTripMS float64 `json:"round_trip_ms,omitempty"`
	Problem     *Error  `json:"problem,omitempty"`
}

// DeviceInfo is what a machine says of itself.
type DeviceInfo struct {
	Name    string `json:"name"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
	CPUs    int    `json:"cpus"`
	User    string `json:"user"`
	Home    string `json:"home"`
	Shell   string `json:"shell"`
	Version string `json:"version"`
	// Toolchains maps each known program on PATH to its version.
	Toolchains map[string]string `json:"toolchains"`
	// ShellProblem says why the login environment could not be read.
	ShellProblem string `json:"shell_problem,omitempty"`
}

// PairRequest opens the pairing window. The call's events are PairEvents, and
// each one that carries digits is answered with a PairAnswer control.
type PairRequest struct {
	// Target is a name or HOST[:PORT]. Empty means whoever else is pairing.
	Target string `json:"target,omitempty"`
	Mode   Mode   `json:"mode,omitempty"`
}

// Describe implements Describer.
func (r PairRequest) Describe() string { return r.Target }

// PairEvent asks the person to compare digits or, with none, drops the question.
type PairEvent struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Digits  string `json:"digits,omitempty"`
}

// PairAnswer repeats the digits, so that it cannot answer a later attempt.
type PairAnswer struct {
	Digits string `json:"digits"`
	Match  bool   `json:"match"`
}

// Paired ends a pairing.
type Paired struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Moved is set when the twin was known and only its address is new.
	Moved bool `json:"moved,omitempty"`
}

// Describe implements Describer.
func (p Paired) Describe() string { return p.Name + " at " + p.Address }

// Unpaired names the former twin, and says whether it heard of the parting.
type Unpaired struct {
	Name string `json:"name"`
	Told bool   `json:"told"`
}

// Describe implements Describer.
func (u Unpaired) Describe() string { return u.Name }

// SSHSetup is the configuration through which stock ssh reaches the twin.
type SSHSetup struct {
	Host   string `json:"host"`
	Path   string `json:"path"`
	Config string `json:"config"`
}
