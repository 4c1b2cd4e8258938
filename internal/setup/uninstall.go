package setup

import (
	"context"
	"errors"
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
	client := m.running()
	self, err := api.Status.Call(ctx, client, api.None{})
	jobs := job.Detached(ctx, m.Dir)
	if client.Device = self.Name; err == nil {
		if all, err := api.Jobs.Call(ctx, client, api.JobsRequest{}); err == nil {
			jobs = all
		}
	}
	return slices.DeleteFunc(jobs, func(each api.Job) bool { return !each.Running() })
}

// Uninstall lists the steps that there are to take. None touches a space's files.
func (m Machine) Uninstall(ctx context.Context, deleteData bool) (steps []Step) {
	if m.Client.Answers() {
		if twins, _ := api.Devices.Call(ctx, m.running(), api.None{}); deleteData && len(twins) > 0 {
			steps = append(steps, Step{"unpair from " + twins[0].Name, func(ctx context.Context) error {
				_, err := api.Unpair.Call(ctx, m.running(), api.None{})
				return err
			}, true})
		}
		// This comes first, since it asks a person if the twin is behind it.
		steps = append(steps, Step{"stop the daemon", m.Stop, true})
	}
	if service, none := autostart.Current(); none == nil && exists(service.Path) {
		steps = append(steps, Step{What: "remove the service " + service.Path, Do: service.Remove})
	}
	edit := func(what, path string, change userfile.Change) {
		if changes, err := userfile.WouldChange(path, change); changes || err != nil {
			steps = append(steps, Step{What: "remove " + what + " from " + path, Do: func(context.Context) error {
				_, err := userfile.Edit(path, change)
				return err
			}})
		}
	}
	edit("the Include line", stockssh.UserConfig(m.Home), stockssh.Uninstall(m.Dir))
	for _, client := range agents.Clients(m.Home) {
		edit("the MCP server", client.Path, func(content string) (string, error) {
			if state.IsCustom() && !strings.Contains(content, string(m.Dir)) {
				// That entry is another state folder's.
				return content, nil
			}
			return client.Unregister(content)
		})
	}
	if deleteData && exists(string(m.Dir)) {
		steps = append(steps, Step{What: "delete the key, pairing, logs and trash in " + string(m.Dir), Do: func(context.Context) error {
			return errors.Join(pair.ForgetIdentity(m.Dir), m.Dir.Delete())
		}})
	}
	return steps
}
