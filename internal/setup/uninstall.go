package setup

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"ibeji/internal/agents"
	"ibeji/internal/api"
	"ibeji/internal/autostart"
	"ibeji/internal/job"
	"ibeji/internal/state"
	"ibeji/internal/stockssh"
	"ibeji/internal/userfile"
	"ibeji/pair"
)

// Step is one part of uninstalling. What is worded as an order.
type Step struct {
	What string
	Do   func(context.Context) error
	// Needed is set if the steps after it must not be taken without it.
	Needed bool
}

// LiveJobs returns those that run on this machine, whether or not a daemon does.
func (m Machine) LiveJobs(ctx context.Context) []api.Job {
	client, jobs := m.running(), job.Detached(ctx, m.Dir)
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	self, err := api.Status.Call(ctx, client, api.None{})
	if client.Device = self.Name; err == nil {
		if all, err := api.Jobs.Call(ctx, client, api.JobsRequest{}); err == nil {
			jobs = all
		}
	}
	return slices.DeleteFunc(jobs, func(each api.Job) bool { return !each.Running() })
}

// Uninstall lists the steps that there are to take. None touches a space's files.
func (m Machine) Uninstall(deleteData bool) (steps []Step) {
	unpairs := deleteData && exists(m.Dir.Path("twin.json"))
	if unpairs {
		steps = append(steps, Step{"unpair", m.unpair, true})
	}
	if unpairs || m.Dir.Locked() {
		// This comes early, since it asks a person if the twin is behind it.
		steps = append(steps, Step{"stop the daemon", m.Stop, true})
	}
	if service, none := autostart.Current(); none == nil && exists(service.Path) {
		steps = append(steps, Step{What: "remove the service " + service.Path, Do: service.Remove})
	}
	edit := func(what, path string, change userfile.Change) {
		// A link to nothing has nothing to remove.
		if changes, err := userfile.WouldChange(path, change); changes || err != nil && !errors.Is(err, os.ErrNotExist) {
			steps = append(steps, Step{What: "remove " + what + " from " + path, Do: func(context.Context) error {
				_, err := userfile.Edit(path, change)
				return err
			}})
		}
	}
	edit("the Include line", stockssh.UserConfig(m.Home), stockssh.Uninstall(m.Dir))
	for _, client := range agents.Clients(m.Home) {
		edit("the MCP server", client.Path, m.ifOurs(client.Unregister))
	}
	for _, agent := range agents.WithHooks(m.Home) {
		edit("the hooks", agent.Path, m.ifOurs(agent.Remove))
	}
	if deleteData && exists(string(m.Dir)) {
		steps = append(steps, Step{What: "delete the key, pairing, logs and trash in " + string(m.Dir), Do: func(context.Context) error {
			return errors.Join(pair.ForgetIdentity(m.Dir), m.Dir.Delete())
		}})
	}
	return steps
}

// unpair starts the daemon if it has to, so that the twin is told. One that cannot start is no reason to stay.
func (m Machine) unpair(ctx context.Context) error {
	if err := m.stuck(ctx); err != nil {
		return err
	}
	// This waits a moment for the link.
	_, err := api.Devices.Call(ctx, m.Client, api.None{})
	var former api.Unpaired
	if err == nil {
		if former, err = api.Unpair.Call(ctx, m.Client, api.None{}); err != nil {
			return err
		}
	}
	if !former.Told {
		m.Client.Notice("the twin could not be told, and still trusts this machine: run `ibeji unpair` there too")
	}
	return nil
}

// ifOurs leaves alone the settings that were made for another state folder.
func (m Machine) ifOurs(change userfile.Change) userfile.Change {
	return func(content string) (string, error) {
		if state.IsCustom() && !strings.Contains(content, string(m.Dir)) {
			return content, nil
		}
		return change(content)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
