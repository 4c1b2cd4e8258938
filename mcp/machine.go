package mcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
)

func (s *server) addMachineTools() {
	s.addTool("list_devices", reads, "See the twin, whether it can be reached, and the spaces that are shared with it.", (*call).listDevices)
	s.addTool("device_info", reads, "Get the twin's system, user, home, shell and toolchain versions.", (*call).info)
	s.addTool("wait_for_sync", reads,
		"Wait until all that was saved in a space, on either machine, is on both. run_remote_command does so by itself.", (*call).waitForSync)
	s.addTool("list_remote_ports", reads, "List the TCP ports that programs listen on, on the twin, and their tunnels.", (*call).listPorts)
	s.addTool("open_tunnel", sets, "Bring a port of the twin's to localhost here, until it is closed. The local port may differ.", (*call).tunnel)
	s.addTool("check_connectivity", probes,
		"See whether the twin can reach a URL or host:port: which step fails, the HTTP status and timings, but no body.", (*call).check)
}

func (c *call) listDevices(ctx context.Context, _ struct{}) error {
	devices, err := api.Devices.Call(ctx, c.client, api.None{})
	if err != nil {
		return err
	}
	var lines []string
	for _, device := range devices {
		line := fmt.Sprintf("%s: %s", device.Name, device.Status)
		if device.Hosting != nil {
			line += fmt.Sprintf("; not the twin, but a host that lends this machine the level %s, so give it as device", device.Hosting.Level)
		}
		if device.Problem != nil {
			line += " (" + device.Problem.Message + ")"
		} else if device.Mode == api.PromptMode {
			line += "; a person there is asked about commands and writes"
		}
		lines = append(lines, line)
	}
	spaces, err := api.Spaces.Call(ctx, c.client, api.SpacesRequest{})
	for _, space := range spaces {
		lines = append(lines, fmt.Sprintf("space %s (%s): %s here is %s on %s", space.Name, space.State, space.Path, space.TwinPath, space.Twin))
	}
	if _, folder, found := c.spaceHere(spaces); found {
		lines = append(lines, "commands and relative paths start in "+folder)
	} else if len(lines) > 0 {
		lines = append(lines, "your folder is in no space, so commands and relative paths start in that machine's home")
	}
	c.sayLines(lines, "no twin yet: tell your user to run `ibeji pair` on both machines")
	return err
}

func (c *call) info(ctx context.Context, _ on) error {
	info, err := api.Info.Call(ctx, c.client, api.None{})
	if err != nil {
		return err
	}
	lines := []string{fmt.Sprintf("%s: %s/%s, %d CPUs, user %s, home %s, shell %s", info.Name, info.OS, info.Arch, info.CPUs, info.User, info.Home, info.Shell)}
	for _, tool := range slices.Sorted(maps.Keys(info.Toolchains)) {
		lines = append(lines, tool+" "+info.Toolchains[tool])
	}
	if info.ShellProblem != "" {
		lines = append(lines, info.ShellProblem)
	}
	c.sayLines(lines, "")
	return nil
}

type syncArguments struct {
	Space string `json:"space,omitempty" jsonschema:"Default: the one you are in, or else all"`
}

func (c *call) waitForSync(ctx context.Context, arguments syncArguments) error {
	spaces, err := api.Spaces.Call(ctx, c.client, api.SpacesRequest{})
	if here, _, found := c.spaceHere(spaces); err != nil {
		return err
	} else if found || arguments.Space != "" {
		spaces = []api.Space{{Name: cmp.Or(arguments.Space, here.Name)}}
	} else if len(spaces) == 0 {
		return api.Errorf(api.NotFound, "no folder is shared").Hintf("your user can share one with `ibeji space add DIR`")
	}
	var lines []string
	for _, space := range spaces {
		c.client.Timeout = max(time.Until(c.client.Due), 1)
		synced, err := api.WaitSpace.Call(ctx, c.client, api.SpaceRequest{Name: space.Name})
		if api.Is(err, api.Deadline) {
			return api.Errorf(api.NotSynced, "%s is still syncing", space.Name).Hintf("Call again.")
		} else if err != nil {
			return err
		}
		lines = append(lines, synced.Name+" is in sync")
		for _, problem := range synced.Problems {
			lines = append(lines, "apart from "+problem.String())
		}
	}
	c.sayLines(lines, "")
	return nil
}

func (c *call) listPorts(ctx context.Context, _ on) error {
	listeners, err := api.Ports.Call(ctx, c.client, api.None{})
	if err != nil {
		return err
	}
	tunnels, err := api.Tunnels.Call(ctx, c.client, api.None{})
	var lines []string
	for _, each := range listeners {
		line := fmt.Sprintf("%d on %s", each.Port, strings.Join(each.Addresses, ", "))
		if each.PID != 0 {
			line += fmt.Sprintf(": %s, pid %d", each.Program, each.PID)
		}
		lines = append(lines, line)
	}
	for _, tunnel := range tunnels {
		lines = append(lines, "tunnel "+tunnel.Describe())
	}
	c.sayLines(lines, "nothing listens")
	return err
}

type tunnelArguments struct {
	Port  uint16 `json:"port"`
	Close bool   `json:"close,omitempty" jsonschema:"Close it instead"`
	on
}

func (c *call) tunnel(ctx context.Context, arguments tunnelArguments) error {
	op, done := api.OpenTunnel, ""
	if arguments.Close {
		op, done = api.CloseTunnel, "closed "
	}
	tunnel, err := op.Call(ctx, c.client, api.TunnelRequest{Device: arguments.Device, Port: arguments.Port})
	if err == nil {
		c.say("%s", done+tunnel.Describe())
	}
	return err
}

type checkArguments struct {
	Target string `json:"target" jsonschema:"An http(s) URL, or host:port"`
	on
}

func (c *call) check(ctx context.Context, arguments checkArguments) error {
	checked, err := api.Check.Call(ctx, c.client, api.CheckRequest{Target: arguments.Target})
	if err != nil {
		return err
	}
	lines := []string{strings.TrimSpace(checked.Describe() + " " + checked.Address)}
	if checked.Status != 0 {
		lines[0] += fmt.Sprint(", HTTP ", checked.Status)
	}
	for _, step := range checked.Steps {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %.1f ms %s", step.Step, step.DurationMS, step.Error)))
	}
	c.sayLines(lines, "")
	return nil
}
