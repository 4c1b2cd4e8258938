package tui

import (
	"fmt"
	"slices"
)

// cursor is a place among rows, of which a window is in sight.
type cursor struct {
	at, top     int
	count, page int
}

// window returns the rows to draw, of count in all.
func (c *cursor) window(count, height int) (from, to int) {
	c.count, c.page = count, max(height, 1)
	c.at = max(min(c.at, count-1), 0)
	c.top = max(min(c.top, c.at, count-c.page), c.at-c.page+1, 0)
	return c.top, min(c.top+c.page, count)
}

func (c *cursor) keys() []binding {
	return moveKeys("move", c.page, c.count, func(by int) { c.at = max(min(c.at+by, c.count-1), 0) })
}

func moveKeys(label string, page, all int, move func(by int)) []binding {
	by := func(rows int) func() { return func() { move(rows) } }
	return []binding{
		{keys: "down j", shown: "↑↓", label: label, do: by(1)}, {keys: "up k", do: by(-1)},
		{keys: "pgdown ctrl+d", do: by(page)}, {keys: "pgup ctrl+u", do: by(-page)},
		{keys: "end G", do: by(all)}, {keys: "home g", do: by(-all)},
	}
}

// list keeps its cursor on the same item as others come and go, so that a key acts on what was seen.
type list[Item any] struct {
	cursor
	items []Item
	key   func(Item) string
}

func (l *list[Item]) set(items []Item) {
	if old, picked := l.picked(); picked {
		if i := slices.IndexFunc(items, func(item Item) bool { return l.key(item) == l.key(old) }); i >= 0 {
			l.at = i
		}
	}
	l.items, l.count, l.at = items, len(items), max(min(l.at, len(items)-1), 0)
}

func (l *list[Item]) picked() (item Item, some bool) {
	if l.at >= len(l.items) {
		return item, false
	}
	return l.items[l.at], true
}

// table is the panel of a list that is not empty.
func table[Item any](t theme, c *cursor, items []Item, title, heading string, height int, row func(Item) line) panel {
	const widest = 28
	from, to := c.window(len(items), height-3)
	var rows []line
	for _, item := range items[from:to] {
		rows = append(rows, row(item))
	}
	p := panel{title: title, lines: t.columns(heading, rows, widest), picked: c.at - from + 2}
	if len(items) > to-from {
		p.note = fmt.Sprintf("%d of %d", c.at+1, len(items))
	}
	return p
}

// scroller is a window on lines that are only read.
type scroller struct {
	top, count, page int
}

// show returns the lines in sight, and a note if those are not all.
func (s *scroller) show(lines []line, height int) (_ []line, note string) {
	s.count, s.page = len(lines), max(height, 1)
	s.top = max(min(s.top, s.count-s.page), 0)
	end := min(s.top+s.page, s.count)
	if s.count > s.page {
		note = fmt.Sprintf("lines %d to %d of %d", s.top+1, end, s.count)
	}
	return lines[s.top:end], note
}

func (s *scroller) keys() []binding {
	if s.count <= s.page {
		return nil
	}
	return moveKeys("scroll", s.page, s.count, func(by int) { s.top += by })
}
