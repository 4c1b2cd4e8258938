package setup

import (
	"context"
	"time"

	"ibeji/internal/api"
)

// settleTime is how long an idle daemon may take to make way.
const settleTime = 5 * time.Second

// answerTime is how long a daemon may be silent before it counts as stuck.
const answerTime = 5 * time.Second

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

func (m Machine) awaitAnswer(ctx context.Context) (api.Daemon, bool) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	return m.awaitDaemon(ctx, func(api.Daemon) bool { return true })
}

// stuck fails if a daemon holds the state folder and does not answer.
func (m Machine) stuck(ctx context.Context) error {
	if !m.Dir.Locked() {
		return nil
	} else if _, there := m.awaitAnswer(ctx); there {
		return nil
	}
	return api.Errorf(api.Unreachable, "a daemon holds %s, and does not answer", m.Dir).Hintf("end it with `kill %s`, and run this again", m.Dir.LockedBy())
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

// Stop ends the daemon, and returns once it has let go of the state folder.
func (m Machine) Stop(ctx context.Context) error {
	const stopTime = 15 * time.Second
	if !m.Dir.Locked() {
		return nil
	} else if err := m.stuck(ctx); err != nil {
		return err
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
