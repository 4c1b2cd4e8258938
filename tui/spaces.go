package tui

import (
	"context"
	"fmt"
	"slices"

	"github.com/charmbracelet/x/ansi"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// feedLength is more than any screen shows.
const feedLength = 100

// spacesView is the spaces, and what has happened in the one that is picked.
type spacesView struct {
	*model
	list list[api.Space]
	// feed belongs to the space called fed.
	feed      []api.Activity
	fed       string
	feeder    reader
	conflicts *conflictsView
}

func newSpacesView(m *model) *spacesView {
	return &spacesView{model: m, list: list[api.Space]{key: func(space api.Space) string { return space.Name }}}
}

func (v *spacesView) title() string { return "Spaces" }

func (v *spacesView) enter(ctx context.Context) {
	v.onSpaces = func() {
		if ctx.Err() == nil {
			v.refresh()
		}
	}
	v.refresh()
}

func (v *spacesView) refresh() {
	v.list.set(v.spaces)
	space, some := v.list.picked()
	if v.conflicts != nil && (space.Name != v.conflicts.space.Name || space.Conflicts == 0) {
		v.conflicts = nil
	} else if v.conflicts != nil {
		v.conflicts.refresh()
	}
	if some {
		v.read(&v.feeder, api.SpaceLog, api.SpaceRequest{Name: space.Name, Last: feedLength}, func(feed []api.Activity) { v.feed, v.fed = feed, space.Name })
	}
}

func (v *spacesView) keys() (keys []binding) {
	if v.conflicts != nil {
		return append(v.conflicts.keys(), key("esc", "back", func() { v.conflicts = nil }))
	}
	if space, some := v.list.picked(); some {
		keys = thenDo(v.list.keys(), v.refresh)
		if space.Conflicts > 0 {
			keys = append(keys, key("enter c", "conflicts", func() { v.conflicts = newConflictsView(v.model, space) }))
		}
		request := api.SpaceRequest{Name: space.Name}
		resume := func() { v.act("", api.ResumeSpace, request, nil) }
		switch space.State {
		case api.SyncPaused:
			keys = append(keys, key("p", "resume", resume))
		case api.SyncHalted:
			keys = append(keys, key("p", "resume", func() {
				v.confirm("Resume "+space.Name+"?", "A folder that is missing or empty is filled again from the other machine.", "resume", resume)
			}))
		default:
			keys = append(keys, key("p", "pause", func() { v.act("", api.PauseSpace, request, nil) }))
		}
		keys = append(keys, key("x", "remove", func() {
			v.confirm("Remove "+space.Name+"?", "It stops syncing for good. Its files stay on both machines.", "remove", func() { v.act("", api.RemoveSpace, request, nil) })
		}))
	}
	return append(keys, key("+", "share a folder", v.add))
}

func (v *spacesView) add() {
	start := v.tidy(v.Folder)
	if start == "~" {
		start += "/"
	}
	v.askFor("Share a folder", "It appears at the same place under the home of "+v.twin.Name+", and stays in sync.", start, func(typed string) {
		path := api.Raw(typed)
		if typed != "" && typed[0] != '~' {
			var err error
			if path, err = api.LocalPath(typed, v.Folder); err != nil {
				v.complain(err)
				return
			}
		}
		v.act("", api.AddSpace, api.AddSpaceRequest{Path: path}, func(space api.Space) {
			v.tell("shared " + space.Name + ": inside it, `ibeji run` runs on exactly what you have saved")
		})
	})
}

func (v *spacesView) draw(width, height int) []string {
	if v.conflicts != nil {
		return v.conflicts.draw(width, height)
	} else if len(v.list.items) == 0 {
		return v.box(panel{title: "Spaces", lines: v.prose(width,
			"No folder is shared yet. Press + to share one.", "A space is a folder that is the same on both machines. Edit here, and run there.")}, width, height)
	}
	top := min(len(v.list.items)+3, height/2)
	spaces := table(v.theme, &v.list.cursor, v.list.items, "Spaces", "NAME\tSTATE\tFILES\tSIZE\tFOLDER", top, func(space api.Space) line {
		return line{{space.Name, v.bold}, v.state(space), plain(fmt.Sprint(space.Files)), plain(text.Size(space.Bytes)), plain(v.tidy(string(space.Path)))}
	})
	return append(v.box(spaces, width, top), v.box(v.activity(width, height-top), width, height-top)...)
}

func (v *spacesView) state(space api.Space) span {
	state := span{string(space.State), v.bad}
	switch {
	case space.State == api.InSync:
		state.style = v.good
	case space.State == api.Syncing && space.ToSend > 0:
		state = span{"syncing " + progressBar(space.Sent, space.ToSend), v.warn}
	case space.State == api.Syncing, space.State == api.SyncPaused:
		state.style = v.warn
	}
	return state
}

func (v *spacesView) activity(width, height int) panel {
	space, _ := v.list.picked()
	var lines []line
	say := func(s string, style ansi.Style) { lines = append(lines, wrap(span{s, style}, width-margin)...) }
	if space.Reason != nil {
		say(explain(space.Reason), v.bad)
	}
	if space.Conflicts > 0 {
		say(text.Counted(space.Conflicts, "open conflict")+", so commands will not run here. Press enter to settle.", v.bad)
	}
	const shown = 3
	for _, problem := range space.Problems[:min(len(space.Problems), shown)] {
		say(problem.String(), v.warn)
	}
	if space.ProblemCount > shown {
		say(fmt.Sprintf("and %d more paths, which `ibeji space list` names", space.ProblemCount-shown), v.warn)
	}
	for _, note := range space.Notes {
		say(note, v.dim)
	}
	var rows []line
	for _, each := range slices.Backward(v.feed) {
		if v.fed == space.Name && len(rows) < height {
			rows = append(rows, line{{text.Clock(each.Time), v.dim}, plain(each.Machine), plain(each.Action), plain(each.Path)})
		}
	}
	if len(rows) == 0 {
		lines = append(lines, v.prose(width, "Nothing has changed yet.")...)
	} else {
		lines = append(lines, v.columns("WHEN\tON\tWHAT\tPATH", rows, 20)...)
	}
	return panel{title: space.Name + " ⇄ " + space.Twin + ":" + string(space.TwinPath), lines: lines}
}
