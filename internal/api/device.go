package api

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

// SSHSetup is the configuration through which stock ssh reaches the twin.
type SSHSetup struct {
	Host   string `json:"host"`
	Path   string `json:"path"`
	Config string `json:"config"`
}
