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

const (
	// The view starts with the last inSight entries, and then reads the last loaded.
	inSight, loaded = 200, 10_000
	// At maxRequests it forgets the older half.
	maxRequests = 200_000
)

// traceView has a line for each request, at the furthest stage that it has reached.
type traceView struct {
	*model
	// requests are oldest first, and shown are those of them that pass the filter.
	requests, shown []*traced
	byID            map[string]*traced
	cursor          cursor
	filter          string
	words           []string
	errorsOnly      bool
}

// traced is a request's latest entry, and the text that a filter looks in.
type traced struct {
	api.Entry
	searched string
}

func newTraced(entry api.Entry) *traced {
	return &traced{entry, strings.ToLower(strings.Join([]string{string(entry.Who), entry.Device, entry.Via, entry.Op, entry.Request, entry.Decision, string(entry.Code), entry.Outcome}, " "))}
}

func newTraceView(m *model) *traceView { return &traceView{model: m, byID: map[string]*traced{}} }

func (v *traceView) title() string         { return "Trace" }
func (v *traceView) enter(context.Context) {}

// load reads the past, which events may be overtaking meanwhile. What will be in sight comes first.
func (v *traceView) load() {
	v.workers.Go(func() {
		v.loadLast(inSight)
		v.loadLast(loaded)
	})
}

func (v *traceView) loadLast(count int) {
	var past []api.Entry
	_, _ = api.Trace.Stream(v.ctx, v.Client, api.TraceRequest{Last: count}, api.Streams{Event: api.OnEvent(func(entry api.Entry) error {
		past = append(past, entry)
		return nil
	})})
	v.later(func() {
		for _, entry := range past {
			v.merge(entry)
		}
		slices.SortStableFunc(v.requests, func(a, b *traced) int { return a.Time.Compare(b.Time) })
		v.sift()
	})
}

// merge returns the request's line, which keeps the time of its first entry.
func (v *traceView) merge(entry api.Entry) (request *traced, isNew bool) {
	stages := []api.Stage{api.Waiting, api.Allowed, api.Ended}
	if request = v.byID[entry.ID]; request == nil {
		request = newTraced(entry)
		v.byID[entry.ID], v.requests = request, append(v.requests, request)
		return request, true
	} else if slices.Index(stages, entry.Stage) > slices.Index(stages, request.Stage) {
		entry.Time = request.Time
		*request = *newTraced(entry)
	} else if entry.Time.Before(request.Time) {
		request.Time = entry.Time
	}
	return request, false
}

func (v *traceView) add(entry api.Entry) {
	request, isNew := v.merge(entry)
	switch {
	case len(v.requests) > maxRequests:
		for _, old := range v.requests[:maxRequests/2] {
			delete(v.byID, old.ID)
		}
		v.requests = slices.Clone(v.requests[maxRequests/2:])
		v.sift()
	case !v.passes(request):
	case isNew || (v.errorsOnly || v.filter != "") && !v.isShown(request):
		following := v.following()
		if v.shown = append(v.shown, request); following {
			v.cursor.at = len(v.shown) - 1
		}
	}
}

// isShown looks from the end, where a request that has just moved on nearly always is.
func (v *traceView) isShown(request *traced) bool {
	for _, each := range slices.Backward(v.shown) {
		if each == request {
			return true
		}
	}
	return false
}

// following is set while the cursor is on the newest line, where it then stays.
func (v *traceView) following() bool { return v.cursor.at >= len(v.shown)-1 }

func (v *traceView) passes(entry *traced) bool {
	if v.errorsOnly && !entry.Failed || entry.Via == v.Client.Via && strings.HasSuffix(entry.Op, ".follow") {
		return false
	}
	return !slices.ContainsFunc(v.words, func(word string) bool { return !strings.Contains(entry.searched, word) })
}

func (v *traceView) sift() {
	var picked *traced
	if !v.following() {
		picked = v.shown[v.cursor.at]
	}
	v.shown = slices.DeleteFunc(slices.Clone(v.requests), func(entry *traced) bool { return !v.passes(entry) })
	if v.cursor.at = slices.Index(v.shown, picked); v.cursor.at < 0 {
		v.cursor.at = len(v.shown) - 1
	}
}

func (v *traceView) setFilter(filter string) {
	v.filter, v.words = filter, strings.Fields(strings.ToLower(filter))
	v.sift()
}

func (v *traceView) keys() (keys []binding) {
	if len(v.shown) > 0 {
		picked := v.shown[max(min(v.cursor.at, len(v.shown)-1), 0)]
		keys = append(v.cursor.keys(), key("enter", "show it whole", func() {
			v.open(&dialog{title: "Request " + picked.ID, body: func(width int) []line { return v.details(picked, width) }, answers: []binding{key("esc enter q", "close", nil)}})
		}))
	}
	if !v.following() {
		keys = append(keys, key("G", "follow", func() {}))
	}
	toggle := "errors only"
	if v.errorsOnly {
		toggle = "show all"
	}
	keys = append(keys, key("/", "filter", func() {
		before := v.filter
		v.askFor("Filter", "Show the requests that have all these words.", before, v.setFilter).changed = v.setFilter
		v.dialog.answers[1].do = func() { v.setFilter(before) }
	}), key("e", toggle, func() {
		v.errorsOnly = !v.errorsOnly
		v.sift()
	}))
	if v.filter != "" {
		keys = append(keys, key("esc", "clear", func() { v.setFilter("") }))
	}
	return keys
}

func (v *traceView) draw(width, height int) []string {
	title := "Trace"
	if v.errorsOnly {
		title += ": errors only"
	}
	if v.filter != "" {
		title += " /" + v.filter
	}
	if len(v.shown) == 0 {
		why := "Each request between the two machines appears here, with what was decided and how it ended."
		if len(v.requests) > 0 {
			why = fmt.Sprintf("None of the %s is of that kind.", text.Counted(len(v.requests), "request"))
		}
		return v.box(panel{title: title, lines: v.prose(width, why)}, width, height)
	}
	return split(width, height, 7, func(width, height int) []string {
		return v.box(table(v.theme, &v.cursor, v.shown, title, "WHEN\tWHO\tON\tRESULT\tREQUEST", height, func(entry *traced) line {
			return line{{text.Clock(entry.Time), v.dim}, plain(string(entry.Who)), plain(entry.Device), v.brief(entry), plain(entry.Op + " " + entry.Request)}
		}), width, height)
	}, func(width, height int) []string {
		picked := v.shown[v.cursor.at]
		return v.box(panel{title: "Request " + picked.ID, lines: v.details(picked, width-margin)}, width, height)
	})
}

func (v *traceView) brief(entry *traced) span {
	switch outcome := ansi.Truncate(text.Visible(cmp.Or(string(entry.Code), entry.Outcome)), 12, "…"); {
	case entry.Stage == api.Waiting:
		return span{"waiting", v.warn}
	case entry.Stage == api.Allowed:
		return span{"started", v.warn}
	case entry.Failed:
		return span{outcome, v.bad}
	default:
		return span{outcome, v.good}
	}
}

func (v *traceView) details(entry *traced, width int) []line {
	return slices.Concat(
		v.field("who", plain(fmt.Sprintf("%s → %s, through %s, at %s", entry.Who, entry.Device, entry.Via, text.Clock(entry.Time))), width),
		v.field("result", span{entry.Result(), v.brief(entry).style}, width),
		v.field("request", plain(entry.Op+" "+entry.Request), width),
	)
}
