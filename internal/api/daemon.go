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
