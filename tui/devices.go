package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

var covers = map[api.Capability]string{
	api.CanRead:    "list, read and search open files",
	api.CanPrivate: "secrets, and paths outside home",
	api.CanWrite:   "write, copy and delete files",
	api.CanRun:     "commands, shells, URLs and apps",
	api.CanTunnel:  "reach ports on localhost",
	api.CanWatch:   "see others' jobs and shells",
	api.CanControl: "type into those, or stop them",
}

// devicesView is the twin, and a grid of what it and its agents may do here.
type devicesView struct {
	*model
	row    cursor
	column int
}

func newDevicesView(m *model) *devicesView { return &devicesView{model: m} }

func (v *devicesView) title() string         { return "Devices" }
func (v *devicesView) enter(context.Context) {}

// grid has each asker's grants, in the order of the capabilities.
func (v *devicesView) grid() [][]api.Grant {
	grid := slices.Collect(slices.Chunk(v.access.Grants, len(api.Capabilities)))
	v.column = max(min(v.column, len(grid)-1), 0)
	return grid
}

func (v *devicesView) keys() []binding {
	keys := v.row.keys()
	if grid := v.grid(); len(grid) > 0 {
		keys[0].shown = "↑↓←→"
		keys = append(keys, key("left h", "", func() { v.column-- }), key("right l", "", func() { v.column++ }),
			key("enter space", "change", func() { v.changeGrant(grid[v.column][v.row.at]) }))
	}
	pause := key("p", "pause agents", func() {
		v.confirm("Pause agents?", "All that agents do on this machine stops at once, their jobs too.", "pause", func() { v.act("", api.Pause, api.None{}, nil) })
	})
	if v.access.Paused {
		pause = key("p", "resume agents", func() { v.act("", api.Resume, api.None{}, nil) })
	}
	return append(keys, v.runKey(), key("m", "mode", func() {
		d := v.modeDialog(v.twin.Name, func() {})
		d.answers = append(d.answers, key("esc q", "cancel", nil))
		v.open(d)
	}), key("+", "limit an agent", v.addAgent), pause, key("u", "unpair", func() {
		v.confirm("Unpair from "+v.twin.Name+"?", "Its jobs here end, and spaces stop syncing. No file is touched.", "unpair", v.unpair)
	}))
}

func (v *devicesView) unpair() {
	v.act("", api.Unpair, api.None{}, func(former api.Unpaired) {
		if !former.Told {
			v.open(&dialog{
				title: "Unpaired from " + former.Name, lasting: true,
				body:    saying(former.Name + " could not be told, and still trusts this machine: run `ibeji unpair` there too."),
				answers: []binding{key("esc enter", "close", nil)},
			})
		}
	})
}

func (m *model) modeDialog(twin string, then func()) *dialog {
	set := func(mode api.Mode) func() {
		return func() {
			m.act("", api.SetMode, api.ModeRequest{Mode: mode}, nil)
			then()
		}
	}
	return &dialog{
		title: "What may " + twin + " do on this machine?",
		body: func(width int) []line {
			return append(m.field("prompt", plain("Read open files, and ask you before it runs or changes anything."), width),
				m.field("bypass", plain("Anything, without asking. This suits a machine that nobody sits at."), width)...)
		},
		answers: []binding{key("p", "prompt", set(api.PromptMode)), key("b", "bypass", set(api.BypassMode))},
	}
}

func (v *devicesView) changeGrant(grant api.Grant) {
	set := func(level api.Level) func() {
		return func() {
			grant.Level = level
			v.act("", api.SetAccess, grant, func(access api.Access) {
				if !slices.Contains(access.Grants, grant) {
					v.tell(string(grant.Who) + " gets no more than its machine does")
				}
			})
		}
	}
	v.open(&dialog{
		title:   fmt.Sprintf("%s: %s", grant.Who, grant.Capability),
		body:    saying(fmt.Sprintf("This covers: %s. It is now at %s.", covers[grant.Capability], grant.Level), "Taking it away ends what is using it."),
		answers: []binding{key("a", "allow", set(api.Allow)), key("s", "ask", set(api.Ask)), key("d", "deny", set(api.Deny)), key("esc q", "cancel", nil)},
	})
}

func (v *devicesView) addAgent() {
	v.askFor("Limit an agent", "Type its name, such as claude. It gets a column of its own, in which commands start at ask.", "", func(name string) {
		if name, _, _ = strings.Cut(name, "@"); name == "" {
			return
		}
		agent := api.NewAsker(name, v.twin.Name)
		if slices.ContainsFunc(v.access.Grants, func(grant api.Grant) bool { return grant.Who == agent }) {
			// To set it to ask could lift a deny.
			v.tell(string(agent) + " has a column already")
		} else {
			v.act("", api.SetAccess, api.Grant{Who: agent, Capability: api.CanRun, Level: api.Ask}, nil)
		}
	})
}

func (v *devicesView) draw(width, height int) []string {
	twin, inner := v.twin, width-margin
	status := append(line{{"status    ", v.dim}}, v.linkStatus())
	if twin.Status == api.Live {
		status = append(status, span{fmt.Sprintf("  %.1f ms round trip", twin.RoundTripMS), nil})
	}
	about := []line{status}
	if twin.Problem != nil {
		about = append(about, v.field("", span{explain(twin.Problem), v.bad}, inner)...)
	}
	about = append(about, v.field("address", plain(strings.Join(twin.Addresses[:min(len(twin.Addresses), 2)], "  ")), inner)...)
	about = append(about, v.field("its mode", plain(cmp.Or(string(twin.Mode), "not known")+" (how it treats "+v.self.Name+")"), inner)...)
	about = append(about, v.field("key", span{twin.Fingerprint, v.dim}, inner)...)
	top := max(min(len(about)+2, height-6), 3)
	return append(v.box(panel{title: twin.Name, lines: about}, width, top), v.box(v.grants(width, height-top), width, height-top)...)
}

func (v *devicesView) grants(width, height int) panel {
	// With many agents, the columns in sight are those up to the cursor's.
	const columnWidth = 18
	grid := v.grid()
	first := max(v.column+1-max((width-margin-12)/columnWidth, 1), 0)
	heading := "CAPABILITY"
	for _, grants := range grid[first:] {
		heading += "\t " + ansi.Truncate(string(grants[0].Who), columnWidth-3, "…")
	}
	title := fmt.Sprintf("What %s may do here: %s mode", v.twin.Name, v.access.Mode)
	if !v.access.Until.IsZero() {
		title += " until " + text.Clock(v.access.Until)
	}
	p := table(v.theme, &v.row, api.Capabilities, title, heading+"\tCOVERS", height, func(capability api.Capability) line {
		row, i := line{plain(string(capability))}, slices.Index(api.Capabilities, capability)
		for column := first; column < len(grid); column++ {
			level := grid[column][i].Level
			cell := span{" " + string(level) + " ", map[api.Level]ansi.Style{api.Allow: v.good, api.Ask: v.warn, api.Deny: v.bad}[level]}
			if column == v.column && i == v.row.at {
				cell = span{"[" + string(level) + "]", cell.style.Bold()}
			}
			row = append(row, cell)
		}
		return append(row, span{covers[capability], v.dim})
	})
	for _, rule := range v.access.Allowances {
		needs := text.List(rule.Capabilities, " and ")
		p.lines = append(p.lines, line{{fmt.Sprintf("%s is not asked about %s until %s", rule.Who, needs, text.Clock(rule.Expires)), v.warn}})
	}
	return p
}
