package tui

import (
	"slices"
	"strings"

	"ibeji/internal/api"
)

// conflictsView is one space's conflicts, and the diff of the one that is picked.
type conflictsView struct {
	*model
	space          api.Space
	list           list[api.Conflict]
	lister, differ reader
	// diffed is the conflict that was last compared.
	diffed api.Conflict
	diff   scroller
}

func newConflictsView(m *model, space api.Space) *conflictsView {
	v := &conflictsView{model: m, space: space, list: list[api.Conflict]{key: func(each api.Conflict) string { return string(each.Copy) }}}
	v.refresh()
	return v
}

func (v *conflictsView) refresh() {
	v.read(&v.lister, api.Conflicts, api.SpaceRequest{Name: v.space.Name}, func(conflicts []api.Conflict) {
		v.list.set(conflicts)
		v.compare()
	})
}

func (v *conflictsView) request(conflict api.Conflict) api.SpaceRequest {
	return api.SpaceRequest{Name: v.space.Name, Paths: []api.Raw{conflict.Copy}}
}

func (v *conflictsView) compare() {
	if picked, some := v.list.picked(); some {
		v.read(&v.differ, api.Diff, v.request(picked), func(diffs []api.Conflict) {
			if len(diffs) > 0 && diffs[0] != v.diffed {
				v.diffed, v.diff = diffs[0], scroller{}
			}
		})
	}
}

func (v *conflictsView) keys() []binding {
	picked, some := v.list.picked()
	if !some {
		return nil
	}
	settle := func(verb string, op api.Op[api.SpaceRequest, []api.Conflict], outcome string) func() {
		return func() {
			v.confirm(verb+" "+string(picked.Copy)+"?", outcome+" The other version goes to the trash.", strings.ToLower(verb), func() {
				v.act("", op, v.request(picked), func([]api.Conflict) { v.tell("settled " + string(picked.Path)) })
			})
		}
	}
	scroll := func(pages int) func() { return func() { v.diff.top += pages * max(v.diff.page/2, 1) } }
	keys := []binding{{keys: "pgdown J", shown: "PgDn", label: "scroll", do: scroll(1)}, key("pgup K", "", scroll(-1))}
	return append(append(keys, thenDo(v.list.keys(), v.compare)...),
		key("p", "promote (keep +)", settle("Promote", api.Promote, "The copy takes the place of "+string(picked.Path)+".")),
		key("d", "discard (keep -)", settle("Discard", api.Discard, string(picked.Path)+" stays as it is.")))
}

func (v *conflictsView) draw(width, height int) []string {
	picked, some := v.list.picked()
	if !some {
		return v.box(panel{title: "Conflicts in " + v.space.Name}, width, height)
	}
	top, from := min(len(v.list.items)+3, height/3+1), []string{v.self.Name, v.twin.Name}
	if !v.space.Master {
		slices.Reverse(from)
	}
	conflicts := table(v.theme, &v.list.cursor, v.list.items, "Conflicts in "+v.space.Name, "- FROM "+strings.ToUpper(from[0])+"\t+ FROM "+strings.ToUpper(from[1]), top, func(each api.Conflict) line {
		return line{plain(string(each.Path)), plain(string(each.Copy))}
	})
	var lines []line
	if v.diffed.Copy == picked.Copy {
		for each := range strings.Lines(string(v.diffed.Diff)) {
			lines = append(lines, hardWrap(v.diffLine(strings.ReplaceAll(strings.TrimSuffix(each, "\n"), "\t", "    ")), width-margin)...)
		}
	}
	diff := panel{title: string(picked.Path)}
	diff.lines, diff.note = v.diff.show(lines, height-top-2)
	return append(v.box(conflicts, width, top), v.box(diff, width, height-top)...)
}
