package tui

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// paired is a model whose calls all fail at once, since it has no daemon.
func paired(width, height int) *model {
	m := newModel(context.Background(), Options{}, api.Daemon{Name: "laptop"})
	m.send = func(tea.Msg) {}
	m.takeDevices([]api.Device{{Name: "desktop", Status: api.Live}})
	m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	return m
}

func (m *model) types(keys ...rune) {
	for _, each := range keys {
		m.View()
		m.Update(tea.KeyPressMsg{Code: each, Text: strings.Trim(string(each), string([]rune{tea.KeyPgDown, tea.KeyEnd}))})
	}
}

func asking(id, action string) api.Approval {
	return api.Approval{ID: id, Who: "desktop", Action: action, Choices: []api.Choice{api.Once, api.Refuse}, Expires: time.Now().Add(time.Minute)}
}

func TestKeyOnItsWayAnswersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := paired(80, 24)
		defer m.workers.Wait()
		m.takeApprovals([]api.Approval{asking("first", "run make"), asking("second", "run rm")})
		for range 20 {
			time.Sleep(stillTime / 2)
			m.types('y')
		}
		time.Sleep(stillTime)
		m.Update(tea.PasteMsg{Content: "y"})
		if m.types([]rune("ruby")...); m.prompt == nil {
			t.Fatal("typing answered it")
		}
		time.Sleep(stillTime)
		m.takeApprovals([]api.Approval{asking("second", "run rm")})
		if m.types('y'); m.prompt == nil || m.prompt.id != "second" {
			t.Fatal("a key for one prompt answered the next")
		}
		time.Sleep(stillTime)
		if m.types('y'); m.prompt != nil {
			t.Fatal("it cannot be answered")
		}
	})
}

func TestPauseInTypingAnswersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := paired(80, 24)
		defer m.workers.Wait()
		m.types([]rune("rrub")...)
		m.takeApprovals([]api.Approval{asking("first", "run make")})
		time.Sleep(5 * stillTime)
		if m.types('y'); m.prompt == nil {
			t.Fatal("the next letter answered it")
		}
		m.Update(tea.KeyPressMsg{Code: tea.KeyTab})
		if m.types('y'); m.prompt != nil || string(m.dialog.field.typed) != "rub" {
			t.Fatal("it cannot be answered, or the typing is lost")
		}
	})
}

func TestPromptLeavesPairingItsLastQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := paired(80, 24)
		defer m.workers.Wait()
		m.pairing.askMode("desktop")
		m.takeApprovals([]api.Approval{asking("first", "run uname")})
		time.Sleep(stillTime)
		if m.types('y', 'b'); m.prompt != nil || m.dialog == nil {
			t.Fatal("the question is lost, or a key for the prompt answered it")
		}
		time.Sleep(stillTime)
		if m.types('p'); m.dialog != nil || m.showing != m.views[0] {
			t.Fatal("pairing does not end")
		}
	})
}

func TestQuestionAboutTheTwinGoesWithIt(t *testing.T) {
	m := paired(80, 24)
	defer m.workers.Wait()
	m.types([]rune("+claude")...)
	m.Update(func() { m.takeDevices(nil) })
	if m.dialog != nil {
		t.Fatalf("%q is still asked", m.dialog.title)
	}
}

func TestPromptIsAllowedOnlyOnceAllOfItWasShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "bb-", "--", " ", "     ", "語", "é", "\n", "\x1b[2J", strings.Repeat("x", 90)}), 1, 300).Draw(t, "words")
		action := strings.Join(words, "") + "END"
		m := paired(rapid.IntRange(minWidth, 200).Draw(t, "width"), rapid.IntRange(minHeight, 50).Draw(t, "height"))
		m.takeApprovals([]api.Approval{asking("long", action)})
		m.prompt.armedAt = time.Time{}
		if m.types(tea.KeyEnd); len(m.prompt.offered()) > 1 && m.prompt.count > 2*m.prompt.page {
			t.Fatal("it can be allowed with its middle unseen")
		}
		var all strings.Builder
		for _, each := range m.prompt.body(min(m.width-4, 100) - margin) {
			all.WriteString(ansi.Strip(paint(each, min(m.width-4, 100)-margin, nil)))
		}
		if squeeze := strings.NewReplacer(" ", "").Replace; !strings.Contains(squeeze(all.String()), squeeze(text.Visible(action))) {
			t.Fatalf("some is missing from %q", all.String())
		}
		m.prompt.top = 0
		for range m.prompt.count {
			m.types(tea.KeyPgDown)
		}
		if len(m.prompt.offered()) != 2 {
			t.Fatal("it cannot be allowed after all has been read")
		}
	})
}

func TestEveryViewFitsAndShowsTextAsText(t *testing.T) {
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	rapid.Check(t, func(t *rapid.T) {
		evil := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"\x1b]0;title\a", "\x1b[2J", "\x1b[8m", "\r", "\n", "\t", "\u202e", "\x9b", "語", "word ", "a"}), 1, 60).Draw(t, "text"), "")
		width, height := rapid.IntRange(minWidth, 220).Draw(t, "width"), rapid.IntRange(minHeight, 60).Draw(t, "height")
		m, raw, problem := paired(width, height), api.Raw(evil), &api.Error{Code: api.Code(evil), Message: evil, Hint: evil}
		defer m.workers.Wait()
		m.twin = &api.Device{Name: evil, Addresses: []string{evil}, Status: api.LinkStatus(evil), Mode: api.Mode(evil), Problem: problem}
		for i := range rapid.IntRange(0, 40).Draw(t, "count") {
			for _, capability := range api.Capabilities {
				m.access.Grants = append(m.access.Grants, api.Grant{Who: api.Asker(evil), Capability: capability, Level: api.Ask})
			}
			m.spaces = append(m.spaces, api.Space{Name: evil, TwinPath: raw, State: api.Syncing, Sent: 1, ToSend: 3, Reason: problem, Problems: []api.PathProblem{{Path: raw}}})
			m.tunnels = append(m.tunnels, api.Tunnel{Device: evil, Port: uint16(i), Problem: problem})
			m.invites = append(m.invites, api.Invite{ID: fmt.Sprint(i), Guest: api.Asker(evil)})
			m.hosts = append(m.hosts, api.Device{Name: evil, Hosting: &api.Hosting{Level: api.GuestLevel(evil)}})
			m.trace.add(api.Entry{ID: fmt.Sprint(i), Who: api.Asker(evil), Stage: api.Ended, Request: evil, Outcome: evil})
		}
		for _, view := range "123456" {
			switch m.types(view); shown := m.showing.(type) {
			case *jobsView:
				shown.take(evil, []api.Job{{ID: evil, Name: evil, Command: evil, Cwd: raw, Failure: problem}})
			case *portsView:
				shown.listeners = []api.Listener{{Port: 80, Program: evil, Addresses: []string{evil}}}
			}
			m.types(rapid.SliceOfN(rapid.SampledFrom([]rune("jklhGg?+/e")), 0, 6).Draw(t, "keys")...)
			m.complain(problem)
			rows := m.screen()
			for _, row := range rows {
				if bare := styles.ReplaceAllString(row, ""); bare != text.Visible(bare) || strings.Contains(row, "\x1b[8m") || ansi.StringWidth(row) != width || len(rows) != height {
					t.Fatalf("view %c has %d rows, and this one of %d cells: %q", view, len(rows), ansi.StringWidth(row), row)
				}
			}
			m.dialog = nil
		}
	})
}
