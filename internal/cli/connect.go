package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/autostart"
	"ibeji/internal/host"
	"ibeji/internal/job"
	"ibeji/internal/setup"
	"ibeji/internal/state"
)

const (
	// handoverTime is how long to wait for another daemon to come up, or to go.
	handoverTime = 15 * time.Second
	serviceTime  = 3 * time.Second
)

// connect returns a client that starts the daemon if it has to.
func connect(device string) (api.Client, error) {
	dir, err := state.Locate()
	client := api.Client{
		Socket: dir.APISocket(), Device: device, Via: "cli", Agent: os.Getenv(api.AgentVariable),
		Notice: func(notice string) { remark("ibeji: %s", notice) },
	}
	client.StartDaemon = func(ctx context.Context) error {
		if startService(ctx, dir, client) {
			return nil
		}
		// The lock may be held by a daemon that is just starting, or just stopping.
		for giveUp := time.Now().Add(handoverTime); ; time.Sleep(20 * time.Millisecond) {
			err := startDaemon(dir)
			if !api.Is(err, api.AlreadyRunning) || time.Now().After(giveUp) || ctx.Err() != nil {
				return err
			}
			if client.Answers() {
				return nil
			}
		}
	}
	return client, err
}

// startService reports whether there is a service, and it has brought a daemon up.
// If it has not, a daemon that is started by hand can say why.
func startService(ctx context.Context, dir state.Dir, client api.Client) bool {
	service, none := autostart.Current()
	if _, installed := service.Executable(); none != nil || !installed {
		return false
	} else if _, err := dir.LoadConfig(); err != nil || service.Start(ctx) != nil {
		return false
	}
	for giveUp := time.Now().Add(serviceTime); !client.Answers() && time.Now().Before(giveUp); {
		time.Sleep(5 * time.Millisecond)
	}
	return client.Answers()
}

// startDaemon starts one that outlives this command, and returns once it listens.
// The daemon says how its start went on its stdout, and then writes no more there.
func startDaemon(dir state.Dir) error {
	executable, err := host.Executable()
	if err != nil {
		return err
	}
	daemon := exec.Command(executable, "daemon", "--background")
	daemon.Dir, daemon.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	// It does not end with a job that happens to start it.
	daemon.Env = append(os.Environ(), job.IDVariable+"=")
	if state.IsCustom() {
		daemon.Env = append(daemon.Env, "IBEJI_HOME="+string(dir))
	}
	outcome, err := daemon.StdoutPipe()
	if err != nil {
		return err
	}
	defer outcome.Close()
	host.KeepDescriptorsPrivate()
	if err := daemon.Start(); err != nil {
		return err
	}
	var started api.Failure
	if err := json.NewDecoder(outcome).Decode(&started); err == nil && started.Error == nil {
		return daemon.Process.Release()
	}
	_, _ = io.Copy(io.Discard, outcome)
	_ = daemon.Wait()
	if started.Error != nil {
		return started.Error
	}
	return api.Errorf(api.Failed, "the daemon ended as it started").Hintf("run `ibeji daemon` to see why")
}

func thisMachine() (setup.Machine, error) {
	client, err := connect("")
	dir, _ := state.Locate()
	home, _ := os.UserHomeDir()
	return setup.Machine{Dir: dir, Home: home, Client: client}, err
}
