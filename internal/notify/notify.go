// Package notify brings prompts and news to the person at this machine's desktop.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/login"
	"ibeji/internal/text"
)

// shownAtOnce keeps a flood of prompts from covering the screen. The others wait their turn.
const shownAtOnce = 3

// Desktop is a system's way of showing something.
type Desktop interface {
	// Show returns the button that was pressed, if any. A card with buttons is taken down when ctx ends.
	Show(ctx context.Context, card Card) (api.Choice, error)
	// Room is how much text it is sure to show whole.
	Room() (columns, lines int)
}

// System returns the desktop of the session with this environment.
func System(env login.Env) Desktop {
	if runtime.GOOS == "darwin" {
		return appleScript{"/usr/bin/osascript"}
	}
	return sessionBus{busAddress(env)}
}

// Card is what is shown. Its text is to be taken as it is.
type Card struct {
	Title, Body string
	// Buttons start with the one that refuses. Instead says how to answer where there can be none.
	Buttons []Button
	Instead string
	Until   time.Time
}

// Button is one answer.
type Button struct {
	Label  string
	Choice api.Choice
}

// cardFor offers approval only if all that it grants is there to be read.
func cardFor(approval api.Approval, columns, lines int) Card {
	card := Card{
		Title: fmt.Sprintf("%s wants to", approval.Who), Until: approval.Expires, Buttons: []Button{{"Deny", api.Refuse}},
		Instead: "To answer, run ibeji in a terminal.",
	}
	body, always := []string{approval.Action}, approval.Offers(api.Always)
	for _, detail := range approval.Details {
		if detail.Label == api.AlwaysLabel {
			// It would cover more than this action, and there is no room to say what.
			always = false
		} else {
			body = append(body, detail.Label+": "+detail.Text)
		}
	}
	body = append(body, approval.Diff...)
	for _, risk := range approval.Risks {
		body = append(body, "RISK: "+risk)
	}
	card.Body = strings.Join(body, "\n")
	if len(card.Body) > 4*columns*lines || strings.Count(ansi.Wrap(card.Body, columns, ""), "\n") >= lines {
		card.Body = text.Shorten(approval.Action, columns) + "\nThat is too long to approve here. " + card.Instead
		card.Instead = ""
		return card
	}
	if card.Buttons = append(card.Buttons, Button{"Allow once", api.Once}); always {
		card.Buttons = append(card.Buttons, Button{"Always allow", api.Always})
	}
	return card
}

// Listen returns what shows each prompt from now on for as long as it waits, until ctx ends. Answers go to call.
func Listen(ctx context.Context, desktop Desktop, events *event.Hub, call api.Handler) (run func()) {
	n := &notifier{desktop: desktop, call: call, open: map[string]context.CancelFunc{}, turns: make(chan struct{}, shownAtOnce), news: make(chan struct{}, shownAtOnce)}
	// After falling behind, a card that missed its closing still ends with its prompt's time.
	follow := events.Follow(ctx, func(event api.Event) { n.take(ctx, event) })
	return func() {
		follow()
		n.showing.Wait()
	}
}

type notifier struct {
	desktop     Desktop
	call        api.Handler
	open        map[string]context.CancelFunc
	turns, news chan struct{}
	showing     sync.WaitGroup
}

func (n *notifier) take(ctx context.Context, event api.Event) {
	switch event.Kind {
	case api.PromptOpened:
		if event.Approval.Via == api.HookVia {
			// Whoever is at the desktop has the agent's own prompt, which a dialog would take the keys from.
			return
		}
		waiting, closed := context.WithDeadline(ctx, event.Approval.Expires)
		n.open[event.Approval.ID] = closed
		n.showing.Go(func() { n.ask(waiting, *event.Approval) })
	case api.PromptClosed:
		if closed := n.open[event.Approval.ID]; closed != nil {
			closed()
			delete(n.open, event.Approval.ID)
		}
	case api.Announced:
		// News that comes faster than it can be shown is dropped.
		if len(n.news) < cap(n.news) {
			n.news <- struct{}{}
			n.showing.Go(func() {
				defer func() { <-n.news }()
				n.show(ctx, Card{Title: text.Visible(event.News.Title), Body: text.Shorten(text.Visible(event.News.Text), 300)})
			})
		}
	}
}

func (n *notifier) ask(ctx context.Context, approval api.Approval) {
	select {
	case n.turns <- struct{}{}:
		defer func() { <-n.turns }()
	case <-ctx.Done():
		return
	}
	columns, lines := n.desktop.Room()
	if choice := n.show(ctx, cardFor(approval, columns, lines)); choice != "" {
		// If another answer came first, that one stands.
		answer := api.AnswerPrompt.Header("desktop", "", api.AnswerRequest{ID: approval.ID, Choice: choice})
		_, _ = n.call(context.WithoutCancel(ctx), answer, api.Streams{Event: func(json.RawMessage) error { return nil }})
	}
}

func (n *notifier) show(ctx context.Context, card Card) api.Choice {
	choice, err := n.desktop.Show(ctx, card)
	if err != nil && ctx.Err() == nil {
		slog.Info("the desktop shows nothing", "error", err)
	}
	return choice
}
