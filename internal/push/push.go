// Package push tells a person who is away that something wants them. It is the only traffic that
// leaves the local network, so a message holds names and a link, and nothing of what was asked.
package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/matrix"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/signal"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/zulip"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/gotify"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/pushover"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/state"
	"ibeji/internal/trace"
)

const (
	// answerTime lets whoever is at the machine answer first.
	answerTime = 3 * time.Second
	// repeatTime is how long the same message is not sent again.
	repeatTime = 15 * time.Second
	sendTime   = 20 * time.Second
	mailScheme = "smtp"
)

// serviceFor names each service, since the library's own list links all that it has, and every command pays for those.
func serviceFor(scheme string) types.Service {
	return map[string]types.Service{
		"discord": &discord.Service{}, "gotify": &gotify.Service{}, "matrix": &matrix.Service{}, "ntfy": &ntfy.Service{}, "pushover": &pushover.Service{},
		"signal": &signal.Service{}, "slack": &slack.Service{}, "telegram": &telegram.Service{}, "zulip": &zulip.Service{},
	}[scheme]
}

// Pusher sends to each of URLs.
type Pusher struct {
	Machine string
	URLs    []state.PushURL
	// Link returns the cockpit's address, and Waiting the prompts.
	Link    func() string
	Waiting func() []api.Approval
}

// headline is what an event is worth telling, if anything.
func headline(event api.Event) string {
	switch {
	case event.Kind == api.PromptOpened:
		return fmt.Sprintf("%s is waiting for your answer", event.Approval.Who)
	case event.Kind == api.AgentStopped && event.Agent.State == api.Finished:
		return fmt.Sprintf("%s has finished", event.Agent.Who)
	case event.Kind == api.AgentStopped:
		return fmt.Sprintf("%s is waiting for an answer in its own terminal", event.Agent.Who)
	case event.Kind == api.JobEnded && (event.Job.Name == "" || event.Job.Command != api.BareShell):
		return fmt.Sprintf("job %s of %s has ended: %s", event.Job.ID, event.Job.Who, event.Job.Describe())
	default:
		return ""
	}
}

// due is an event, and when to tell of it.
type due struct {
	api.Event
	at time.Time
}

// Listen returns what sends all that is worth it from now on, until ctx ends.
func (p *Pusher) Listen(ctx context.Context, events *event.Hub) (run func()) {
	queue := make(chan due, 64)
	follow := events.Follow(ctx, func(event api.Event) {
		next := due{event, time.Now()}
		if event.Kind == api.PromptOpened {
			next.at = next.at.Add(answerTime)
		}
		if headline(event) != "" && len(queue) < cap(queue) {
			queue <- next
		}
	})
	return func() {
		var sending sync.WaitGroup
		sending.Go(func() { p.sendEach(ctx, queue) })
		follow()
		close(queue)
		sending.Wait()
	}
}

func (p *Pusher) sendEach(ctx context.Context, queue <-chan due) {
	// For each URL, so that one which fails is tried again without the others.
	last, lastAt := make([]string, len(p.URLs)), make([]time.Time, len(p.URLs))
	for next := range queue {
		if !api.Sleep(ctx, time.Until(next.at)) {
			return
		}
		if !p.stillHolds(next.Event) {
			continue
		}
		message := headline(next.Event)
		for i := range p.URLs {
			if (message != last[i] || time.Since(lastAt[i]) > repeatTime) && p.send(ctx, i, message) == nil {
				last[i], lastAt[i] = message, time.Now()
			}
		}
	}
}

func (p *Pusher) stillHolds(event api.Event) bool {
	return event.Approval == nil || slices.ContainsFunc(p.Waiting(), func(each api.Approval) bool { return each.ID == event.Approval.ID })
}

// Test sends a message now.
func (p *Pusher) Test(ctx context.Context) error {
	if len(p.URLs) == 0 {
		return api.Errorf(api.NotFound, "no notifications are set up").Hintf(`put push = ["ntfy://HOST/TOPIC"] in config.toml, and run ` + "`ibeji daemon --stop`")
	}
	var err error
	for i := range p.URLs {
		err = errors.Join(err, p.send(ctx, i, "notifications work"))
	}
	if err != nil {
		return api.Errorf(api.Failed, "%v", err).Hintf("check that URL in config.toml, and run `ibeji daemon --stop` after a change")
	}
	return nil
}

// send goes to one of the URLs, which its error names by number.
func (p *Pusher) send(ctx context.Context, i int, headline string) error {
	message := strings.TrimSpace("ibeji on " + p.Machine + ": " + headline + "\n" + p.Link())
	err := sendTo(ctx, p.URLs[i].URL, message)
	if err != nil {
		err = fmt.Errorf("URL %d (%s): %s", i+1, p.URLs[i].Scheme, trace.Clean(withoutURL(err).Error()))
		slog.Warn("sending a notification", "error", err)
	}
	return err
}

// withoutURL drops the address that a failed request was for, which can hold a token.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func sendTo(ctx context.Context, address url.URL, message string) error {
	sent := make(chan error, 1)
	// The library takes no context. This ends with its connection.
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				sent <- fmt.Errorf("the URL cannot be used: %v", fault)
			}
		}()
		if address.Scheme == mailScheme {
			sent <- sendMail(address, message)
			return
		}
		service := serviceFor(address.Scheme)
		err := service.Initialize(&address, log.New(io.Discard, "", 0))
		if err == nil {
			err = service.Send(message, &types.Params{})
		}
		sent <- err
	}()
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(sendTime):
		return errors.New("it does not answer")
	}
}
