package api

import (
	"runtime/debug"
	"sync"
)

// release is set by the linker in a release build.
var release string

// Version is this binary's release.
var Version = sync.OnceValue(func() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" && build.Main.Version != "" {
		return build.Main.Version
	}
	return "dev"
})

// Daemon describes this machine's running daemon.
type Daemon struct {
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	PID         int      `json:"pid"`
	Fingerprint string   `json:"fingerprint"`
	Addresses   []string `json:"addresses"`
	// Executable is its path, and Service is set if the system's service manager started it.
	Executable string `json:"executable"`
	Service    bool   `json:"service"`
	// Goroutines and HeapBytes are where a leak would show.
	Goroutines int    `json:"goroutines"`
	HeapBytes  uint64 `json:"heap_bytes"`
}

// HandOverRequest has the daemon make way, once no work would be cut off.
type HandOverRequest struct {
	// Executable is the ibeji that it is to become. With none it ends.
	Executable string `json:"executable,omitempty"`
}

// Describe implements Describer.
func (r HandOverRequest) Describe() string { return r.Executable }

// Verdict is how a check went.
type Verdict string

// The verdicts. A warning is about what works, but could work better.
const (
	Passed  Verdict = "ok"
	Warning Verdict = "warning"
	Failing Verdict = "failed"
	Skipped Verdict = "skipped"
)

// Finding is one of the doctor's checks. Each warning and failure has a Fix.
type Finding struct {
	Check  string  `json:"check"`
	Status Verdict `json:"status"`
	Detail string  `json:"detail"`
	Fix    string  `json:"fix,omitempty"`
	// Fixed is set if it failed, and has been mended.
	Fixed bool `json:"fixed,omitempty"`
}

// FindingOf is a check that has failed for this reason.
func FindingOf(check string, err error) Finding {
	return Finding{Check: check, Status: Failing, Detail: AsError(err).Message, Fix: AsError(err).Hint}
}

// Dialled is where the twin reached this machine, or why it could not.
type Dialled struct {
	Address string `json:"address,omitempty"`
	Problem *Error `json:"problem,omitempty"`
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
	Version     string  `json:"version,omitempty"`
	RoundTripMS float64 `json:"round_trip_ms,omitempty"`
	Problem     *Error  `json:"problem,omitempty"`
	// Hosting is set if the device is not the twin, but one that this machine is a guest of.
	Hosting *Hosting `json:"hosting,omitempty"`
}

// Describe implements Describer.
func (d Device) Describe() string { return d.Name }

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
	// Nearby asks for events that list the machines which are pairing.
	Nearby bool `json:"nearby,omitempty"`
}

// Describe implements Describer.
func (r PairRequest) Describe() string { return r.Target }

// PairEvent asks the person to compare digits or, with none, drops the question. One with Nearby says nothing else.
type PairEvent struct {
	Nearby  *[]Nearby `json:"nearby,omitempty"`
	Name    string    `json:"name"`
	Address string    `json:"address"`
	Digits  string    `json:"digits,omitempty"`
}

// Nearby is a machine that says it is pairing. Nothing of that is proved.
type Nearby struct {
	Name    string `json:"name"`
	Address string `json:"address"`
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
