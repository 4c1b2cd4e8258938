// Package setup puts ibeji in its place on this machine, checks that it is there, and takes it out again.
package setup

import (
	"context"

	"ibeji/internal/api"
	"ibeji/internal/autostart"
	"ibeji/internal/host"
	"ibeji/internal/state"
)

// Machine is the user's ibeji, as seen from a command.
type Machine struct {
	Dir  state.Dir
	Home string
	// Client starts the daemon if it has to.
	Client api.Client
}

// Installed is what Install did.
type Installed struct {
	Path string `json:"path"`
	// Waiting is set while an earlier daemon is still finishing its work.
	Waiting bool   `json:"waiting"`
	Remark  string `json:"remark,omitempty"`
}

// Install has the service run this executable. A daemon that is there makes way once it is idle.
func (m Machine) Install(ctx context.Context) (Installed, error) {
	service, err := autostart.Current()
	if err != nil {
		return Installed{}, err
	}
	executable, err := host.StableExecutable()
	if err == nil {
		_, err = m.Dir.LoadConfig()
	}
	installed := Installed{Path: service.Path}
	if err == nil {
		installed.Remark, err = service.Install(ctx, executable)
	}
	if err != nil {
		return installed, err
	}
	daemon, there := m.awaitDaemon(ctx, func(daemon api.Daemon) bool { return daemon.Service })
	if there && (daemon.Executable != executable || daemon.Version != api.Version()) {
		there, err = m.handOver(ctx, executable)
	} else if daemon.PID == 0 {
		// Starting it by hand says why it cannot.
		_, err = api.Status.Call(ctx, m.Client, api.None{})
	}
	installed.Waiting = !there
	return installed, err
}
