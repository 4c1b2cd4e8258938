// Package setup puts ibeji in its place on this machine, checks that it is there, and takes it out again.
package setup

import (
	"bytes"
	"context"
	"os"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/autostart"
	"ibeji/internal/host"
	"ibeji/internal/state"
)

// settleTime is how long an idle daemon may take to make way.
const settleTime = 5 * time.Second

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

// handOver reports whether the executable has taken over already.
func (m Machine) handOver(ctx context.Context, executable string) (bool, error) {
	if _, err := api.HandOver.Call(ctx, m.Client, api.HandOverRequest{Executable: executable}); err != nil {
		return false, err
	}
	_, there := m.awaitDaemon(ctx, func(daemon api.Daemon) bool {
		return daemon.Executable == executable && daemon.Version == api.Version()
	})
	return there, nil
}

// running returns a client that starts no daemon.
func (m Machine) running() api.Client {
	m.Client.StartDaemon = nil
	return m.Client
}

func (m Machine) awaitDaemon(ctx context.Context, wanted func(api.Daemon) bool) (daemon api.Daemon, there bool) {
	for giveUp := time.Now().Add(settleTime); time.Now().Before(giveUp) && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if daemon, _ = api.Status.Call(ctx, m.running(), api.None{}); daemon.PID != 0 && wanted(daemon) {
			return daemon, true
		}
	}
	return daemon, false
}

// Stop ends the daemon, and returns once it has let go of the state folder.
func (m Machine) Stop(ctx context.Context) error {
	const stopTime = 15 * time.Second
	if !m.Dir.Locked() {
		return nil
	} else if _, there := m.awaitAnswer(ctx); !there {
		return m.stuck()
	} else if _, err := api.Stop.Call(ctx, m.running(), api.None{}); err != nil {
		return err
	}
	for giveUp := time.Now().Add(stopTime); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		if !m.Dir.Locked() {
			return nil
		}
	}
	return api.Errorf(api.Failed, "a daemon is still running").Hintf("see its log in %s", m.Dir.Logs())
}

func (m Machine) stuck() error {
	pid, _ := os.ReadFile(m.Dir.Path("daemon.lock"))
	return api.Errorf(api.Unreachable, "a daemon holds %s, and does not answer", m.Dir).Hintf("end it with `kill %s`, and run this again", bytes.TrimSpace(pid))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
