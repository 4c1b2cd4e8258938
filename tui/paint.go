package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ibeji/internal/text"
)

// theme's colours only ever repeat what the words say, so nothing is lost with NO_COLOR.
type theme struct {
	bold, dim, accent, good, warn, bad ansi.Style
	// picked is the background of the row under the cursor.
	picked ansi.Color
}

func newTheme(dark bool) theme {
	pick := func(onDark, onLight ansi.IndexedColor) ansi.Color {
		if dark {
			return onDark
		}
		return onLight
	}
	colour := func(onDark, onLight ansi.IndexedColor) ansi.Style {
		return ansi.Style{}.ForegroundColor(pick(onDark, onLight))
	}
	return theme{
		bold: ansi.Style{}.Bold(), dim: colour(245, 242), accent: colour(75, 25).Bold(),
		good: colour(78, 28), warn: colour(221, 130), bad: colour(203, 160), picked: pick(237, 254),
	}
}

// span is text in one style. It is the only way onto the screen, and there its text stays text.
type span struct {
	text  string
	style ansi.Style
}

type line []span

func plain(s string) span { return span{text: s} }

func (s span) width() int { return ansi.StringWidth(text.Visible(s.text)) }

// paint returns a line in exactly width cells, on a background if one is given.
func paint(l line, width int, background ansi.Color) string {
	var out strings.Builder
	write := func(shown string, style ansi.Style) {
		if width -= ansi.StringWidth(shown); background != nil {
			style = slices.Clip(style).BackgroundColor(background)
		}
		if len(style) > 0 {
			shown = style.Styled(shown)
		}
		out.WriteString(shown)
	}
	for _, s := range l {
		if width > 0 {
			write(ansi.Truncate(text.Visible(s.text), width, "…"), s.style)
		}
	}
	write(strings.Repeat(" ", max(width, 0)), nil)
	return out.String()
}

// wrap breaks a span into lines between words, and leaves out nothing but the spaces there.
func wrap(s span, width int) (lines []line) {
	for part := range strings.SplitSeq(ansi.Wrap(text.Visible(s.text), max(width, 2), ""), "\n") {
		// Wrap alone can leave a line too long, whose end would then be hidden.
		lines = append(lines, hardWrap(span{part, s.style}, width)...)
	}
	return lines
}

// hardWrap breaks a span wherever a line is full.
func hardWrap(s span, width int) (lines []line) {
	for part := range strings.SplitSeq(ansi.Hardwrap(text.Visible(s.text), max(width, 2), true), "\n") {
		lines = append(lines, line{{part, s.style}})
	}
	return lines
}

func (t theme) diffLine(s string) span {
	return span{s, map[string]ansi.Style{"+": t.good, "-": t.bad, "@": t.dim}[s[:min(len(s), 1)]]}
}

// field is a label, and a value that goes on below itself if it has to.
func (t theme) field(label string, value span, width int) (lines []line) {
	const labelWidth = 10
	for _, part := range wrap(value, width-labelWidth) {
		lines, label = append(lines, line{{fmt.Sprintf("%-*s", labelWidth, label), t.dim}, part[0]}), ""
	}
	return lines
}

// columns lines up cells under a heading. Each column but the last is cut at widest.
func (t theme) columns(heading string, rows []line, widest int) []line {
	var head line
	for name := range strings.SplitSeq(heading, "\t") {
		head = append(head, span{name, t.dim})
	}
	rows = append([]line{head}, rows...)
	widths := make([]int, len(head))
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			widths[i] = min(max(widths[i], cell.width()), widest)
		}
	}
	lines := make([]line, len(rows))
	for n, row := range rows {
		for i, cell := range row {
			if i < len(row)-1 {
				cell.text = ansi.Truncate(text.Visible(cell.text), widths[i], "…")
				cell.text += strings.Repeat(" ", widths[i]-cell.width()+2)
			}
			lines[n] = append(lines[n], cell)
		}
	}
	return lines
}

// panel is a box with a title.
type panel struct {
	title, note string
	lines       []line
	// picked counts from 1 to the line under the cursor.
	picked int
	border ansi.Style
}

// margin is the cells of a panel's width that hold no text.
const margin = 5

func (t theme) box(p panel, width, height int) []string {
	if height < 2 {
		return slices.Repeat([]string{paint(nil, width, nil)}, max(height, 0))
	}
	heading := p.border
	if p.border == nil {
		p.border, heading = t.dim, t.bold
	}
	rule := func(start, words, end string, style ansi.Style) string {
		label := plain("")
		if words != "" {
			label = span{ansi.Truncate(" "+text.Visible(words)+" ", width-4, "… "), style}
		}
		return paint(line{{start + "─", p.border}, label, {strings.Repeat("─", max(width-3-label.width(), 0)) + end, p.border}}, width, nil)
	}
	rows, side := []string{rule("╭", p.title, "╮", heading)}, p.border.Styled("│")
	for i := range height - 2 {
		content, background := line{plain("  ")}, ansi.Color(nil)
		if i+1 == p.picked {
			content, background = line{{"▸ ", t.accent}}, t.picked
		}
		if i < len(p.lines) {
			content = append(content, p.lines[i]...)
		}
		rows = append(rows, side+paint(content, width-3, background)+paint(nil, 1, background)+side)
	}
	return append(rows, rule("╰", p.note, "╯", t.dim))
}

// prose is what a panel says when it has nothing else to.
func (t theme) prose(width int, paragraphs ...string) (lines []line) {
	for _, paragraph := range paragraphs {
		lines = append(append(lines, nil), wrap(span{paragraph, t.dim}, width-margin)...)
	}
	return lines
}

// split draws two panels: side by side on a wide screen, and otherwise the second below, at most this high.
func split(width, height, lower int, first, second func(width, height int) []string) []string {
	const wide = 150
	if width < wide {
		lower = min(lower, height/2)
		return append(first(width, height-lower), second(width, lower)...)
	}
	rows := first(width*3/5, height)
	for i, row := range second(width-width*3/5, height) {
		rows[i] += row
	}
	return rows
}

func progressBar(done, total int64) string {
	const cells = 10
	filled := int(cells * min(done, total) / total)
	return fmt.Sprintf("%s%s %d%%", strings.Repeat("█", filled), strings.Repeat("░", cells-filled), 100*done/total)
}
