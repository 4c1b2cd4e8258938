package tui

import (
	"fmt"
	"slices"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// takeApprovals keeps the prompt that is being read in front, for as long as it waits.
func (m *model) takeApprovals(approvals []api.Approval) {
	m.approvals = approvals
	if m.prompt != nil && slices.ContainsFunc(approvals, func(each api.Approval) bool { return each.ID == m.prompt.id }) {
		return
	}
	if m.prompt != nil {
		m.tell("that prompt has gone: it was answered elsewhere, withdrawn or timed out")
		m.closePrompt()
	}
	if len(approvals) == 0 {
		return
	}
	m.prompt = m.promptFor(approvals[0])
	m.prompt.disarm(m)
	m.countDown(m.prompt)
	// An answer that comes too late must not fall through to another question.
	switch covered := m.dialog; {
	case covered == nil:
	case covered.field != nil:
		m.prompt.shy = true
	case covered.lasting:
		covered.unasked = true
	default:
		m.dialog = nil
	}
}

// closePrompt has the dialog behind it count as just shown.
func (m *model) closePrompt() {
	m.prompt = nil
	m.comeBack()
}

func (m *model) countDown(prompt *dialog) {
	if m.prompt == prompt {
		m.after(time.Second, func() { m.countDown(prompt) })
	}
}

func (m *model) promptFor(approval api.Approval) *dialog {
	answer := func(keys, label string, choice api.Choice, span time.Duration) binding {
		return key(keys, label, func() {
			m.act("", api.AnswerPrompt, api.AnswerRequest{ID: approval.ID, Choice: choice, For: api.Duration(span)}, func(api.Approval) {
				if choice == api.Refuse {
					m.tell("denied: " + approval.Action)
				} else {
					m.tell("allowed: " + approval.Action)
				}
			})
		})
	}
	d := &dialog{id: approval.ID, title: string(approval.Who) + " asks", unasked: true, expires: approval.Expires, answers: []binding{answer("n", "deny", api.Refuse, 0)}}
	for _, choice := range approval.Choices {
		switch choice {
		case api.Once:
			d.grants = append(d.grants, answer("y", "allow once", choice, 0))
		case api.Always:
			d.grants = append(d.grants, answer("a", "always", choice, 0))
		case api.InSpace:
			d.grants = append(d.grants, answer("s", "any command in this space", choice, 0))
		case api.ForATime:
			d.grants = append(d.grants, answer("t", "any "+text.List(approval.Capabilities, " and ")+" for 1 h", choice, time.Hour))
		}
	}
	// A command can be long, and is drawn again each second.
	var laidOut []line
	laidFor := 0
	d.body = func(width int) []line {
		if width != laidFor {
			laidOut, laidFor = m.describePrompt(approval, width), width
		}
		return laidOut
	}
	return d
}

func (t theme) describePrompt(approval api.Approval, width int) []line {
	lines := wrap(span{fmt.Sprintf("%s, through %s, wants to", approval.Who, approval.Via), t.dim}, width)
	lines = append(append(lines, wrap(span{approval.Action, t.bold}, width)...), nil)
	for _, detail := range approval.Details {
		lines = append(lines, t.field(text.Shorten(detail.Label, 20)+" ", plain(detail.Text), width-max(len(detail.Label)-9, 0))...)
	}
	for _, each := range approval.Diff {
		lines = append(lines, hardWrap(t.diffLine(each), width)...)
	}
	for _, risk := range approval.Risks {
		lines = append(lines, t.field("RISK", span{risk, t.bad}, width)...)
	}
	return lines
}
