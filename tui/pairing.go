package tui

import (
	"context"
	"strings"

	"ibeji/internal/api"
)

// pairingView keeps the pairing window open for as long as it is shown.
type pairingView struct {
	*model
	nearby list[api.Nearby]
	// target is whom it looks for, remark what it last heard, and closed why the window has.
	target, remark string
	closed         error
	// finishing is set from a yes to the digits until the last question has been answered.
	finishing bool
	// ended is closed once the last call has, since there can be only one.
	ended chan struct{}
}

func newPairingView(m *model) *pairingView {
	v := &pairingView{model: m, ended: make(chan struct{})}
	v.nearby.key = func(each api.Nearby) string { return each.Address }
	close(v.ended)
	return v
}

func (v *pairingView) title() string { return "Pair" }

func (v *pairingView) enter(ctx context.Context) {
	v.remark, v.closed, v.finishing = "", nil, false
	previous, ended, controls, request := v.ended, make(chan struct{}), api.NewMailbox(), api.PairRequest{Target: v.target, Nearby: true}
	v.ended = ended
	v.workers.Go(func() {
		defer close(ended)
		<-previous
		paired, err := openWindow(ctx, v.Client, request, api.Streams{
			Controls: controls,
			Notice:   func(remark string) { v.unlessLeft(ctx, func() { v.remark = remark }) },
			Event: api.OnEvent(func(event api.PairEvent) error {
				v.unlessLeft(ctx, func() { v.hear(event, controls) })
				return nil
			}),
		})
		v.unlessLeft(ctx, func() {
			if v.dialog, v.closed, v.target = nil, err, ""; err == nil {
				v.askMode(paired.Name)
			} else {
				v.finishing = false
			}
		})
	})
}

// openWindow gives the daemon a moment to see that the last window was left.
func openWindow(ctx context.Context, client api.Client, request api.PairRequest, streams api.Streams) (paired api.Paired, err error) {
	for range 5 {
		if paired, err = api.Pair.Stream(ctx, client, request, streams); !api.Is(err, api.Busy) || !api.Sleep(ctx, reconnectPause) {
			break
		}
	}
	return paired, err
}

func (v *pairingView) hear(event api.PairEvent, controls api.Mailbox) {
	switch {
	case event.Nearby != nil:
		v.nearby.set(*event.Nearby)
	case event.Digits == "":
		v.dialog = nil
	default:
		answer := func(match bool) func() {
			return func() {
				v.finishing = match
				controls.Post(api.PairAnswer{Digits: event.Digits, Match: match})
			}
		}
		v.open(&dialog{
			title: "Pair with " + event.Name + " (" + event.Address + ")", unasked: true, lasting: true,
			body: func(width int) []line {
				digits := line{plain(strings.Repeat(" ", (width-len(event.Digits))/2)), {event.Digits, v.accent}}
				return append([]line{nil, digits, nil}, saying("Does "+event.Name+" show the same six digits?")(width)...)
			},
			grants:  []binding{key("y", "yes, they are the same", answer(true))},
			answers: []binding{key("n esc", "no", answer(false))},
		})
	}
}

func (v *pairingView) askMode(twin string) {
	v.finishing, v.remark = true, ""
	finish := func() {
		v.finishing, v.chosen = false, 0
		v.tell("paired with " + twin + "; press r to run a command there")
	}
	next := finish
	if v.LacksService {
		next = func() {
			v.open(&dialog{
				title: "Start ibeji at login?", lasting: true,
				body:    saying("Then " + twin + " can reach this machine whenever it is on. `ibeji uninstall` undoes it."),
				answers: []binding{key("y enter", "yes", func() { finish(); v.handOver(true, "install") }), key("n esc", "not now", finish)},
			})
		}
	}
	d := v.modeDialog(twin, next)
	d.unasked, d.lasting, d.answers = true, true, append(d.answers, key("enter esc", "", next))
	v.open(d)
}

func (v *pairingView) lookFor(target string) {
	v.target = target
	v.enterAgain()
}

func (v *pairingView) keys() (keys []binding) {
	if picked, some := v.nearby.picked(); v.closed != nil {
		keys = append(keys, key("enter", "try again", func() { v.lookFor("") }))
	} else if some {
		keys = append(v.nearby.keys(), key("enter", "pair with it", func() { v.lookFor(picked.Address) }))
	}
	if v.target != "" {
		keys = append(keys, key("esc", "look for any", func() { v.lookFor("") }))
	}
	return append(keys, key("a", "add by address", func() {
		v.askFor("Add by address", "Type the address that the other machine shows, as HOST or HOST:PORT.", "", v.lookFor)
	}))
}

func (v *pairingView) draw(width, height int) []string {
	inner := width - margin
	own := append(wrap(plain("Run ibeji on the other machine too. Both then show six digits, for you to compare."), inner), nil)
	own = append(own, v.field("name", span{v.self.Name, v.bold}, inner)...)
	addresses := v.self.Addresses[:min(len(v.self.Addresses), 3)]
	own = append(own, v.field("address", span{strings.Join(addresses, "  "), v.accent}, inner)...)
	top := min(len(own)+2, height-5)

	p := panel{title: "Nearby machines"}
	switch {
	case v.closed != nil:
		p.title, p.lines = "Not paired", append([]line{nil}, wrap(span{api.AsError(v.closed).Message, v.bad}, inner)...)
	case v.target != "":
		p.title, p.lines = "Looking for "+v.target, v.prose(width, v.remark)
	case len(v.nearby.items) == 0 && v.finishing:
		p.lines = v.prose(width, v.remark)
	case len(v.nearby.items) == 0:
		p.lines = v.prose(width, "Looking… None is pairing yet.", "If the other does not appear, as on a VPN, press a and type its address.", v.remark)
	default:
		p = table(v.theme, &v.nearby.cursor, v.nearby.items, p.title, "NAME\tADDRESS", height-top, func(each api.Nearby) line { return line{plain(each.Name), plain(each.Address)} })
		if v.finishing {
			p.note = v.remark
		}
	}
	return append(v.box(panel{title: "Pair this machine", lines: own}, width, top), v.box(p, width, height-top)...)
}
