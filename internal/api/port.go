package api

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Listener is a TCP port that a program listens on.
type Listener struct {
	Port      uint16   `json:"port"`
	Addresses []string `json:"addresses"`
	// Program and PID are missing for another user's.
	Program string `json:"program,omitempty"`
	PID     int    `json:"pid,omitempty"`
}

// PortRequest names a port on the device's loopback.
type PortRequest struct {
	Host string `json:"host,omitempty"`
	Port uint16 `json:"port"`
}

// Describe implements Describer.
func (r PortRequest) Describe() string {
	return net.JoinHostPort(cmp.Or(r.Host, "localhost"), strconv.Itoa(int(r.Port)))
}

// Reached is what is at a port.
type Reached struct {
	Listens bool `json:"listens"`
	// Back is set if it is a tunnel, to this port of the asker's own.
	Back uint16 `json:"back,omitempty"`
}

// TunnelRequest names a port of a device's, by default the twin's.
type TunnelRequest struct {
	Device string `json:"device,omitempty"`
	Port   uint16 `json:"port"`
}

// Describe implements Describer.
func (r TunnelRequest) Describe() string { return fmt.Sprint("port ", r.Port) }

// Tunnel makes a port of the twin's loopback appear on this machine's.
type Tunnel struct {
	Device    string `json:"device"`
	Port      uint16 `json:"port"`
	LocalPort uint16 `json:"local_port"`
	// Kept is set if it stays until it is closed, and not just while a job or a login needs it.
	Kept bool `json:"kept"`
	// Problem says why the last connection through it failed.
	Problem *Error `json:"problem,omitempty"`
}

// Describe implements Describer.
func (t Tunnel) Describe() string {
	return fmt.Sprintf("%s:%d → localhost:%d", t.Device, t.Port, t.LocalPort)
}

// CheckRequest asks whether the device can reach an http(s) URL or a HOST:PORT.
type CheckRequest struct {
	Target string `json:"target"`
}

// Describe implements Describer.
func (r CheckRequest) Describe() string { return withoutQuery(r.Target) }

// Checked is how far the device got. It holds nothing of what was served.
type Checked struct {
	Reached bool `json:"reached"`
	// Steps are those that were tried. Only the last can have failed.
	Steps   []CheckStep `json:"steps"`
	Address string      `json:"address,omitempty"`
	// Status is HTTP's.
	Status int `json:"status,omitempty"`
}

// CheckStep is one of "dns", "connect", "tls" and "http".
type CheckStep struct {
	Step       string  `json:"step"`
	DurationMS float64 `json:"duration_ms"`
	Error      string  `json:"error,omitempty"`
}

// Describe implements Describer.
func (c Checked) Describe() string {
	if c.Reached || len(c.Steps) == 0 {
		return "reached"
	}
	return c.Steps[len(c.Steps)-1].Step + " failed"
}

// OpenRequest opens an http(s) URL or an app on the device.
type OpenRequest struct {
	URL string `json:"url,omitempty"`
	App string `json:"app,omitempty"`
}

// Describe implements Describer.
func (r OpenRequest) Describe() string { return withoutQuery(r.URL) + r.App }

// withoutQuery leaves out the part of a URL that often holds a secret.
func withoutQuery(url string) string {
	if i := strings.IndexAny(url, "?#"); i >= 0 {
		return url[:i+1] + "…"
	}
	return url
}

// Opened says what was opened.
type Opened struct {
	Device string `json:"device"`
	OpenRequest
	// Tunnels lead from the device back to the caller's machine, for a few minutes.
	Tunnels []Tunnel `json:"tunnels"`
}
