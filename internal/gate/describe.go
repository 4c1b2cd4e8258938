package gate

import (
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// describe words a request for a person, with nothing in it left invisible.
func describe(request Request, open []api.Capability) api.Approval {
	action := request.Action
	approval := api.Approval{
		Who:          request.Who,
		Via:          request.Via,
		Capabilities: append([]api.Capability{}, open...),
		Action:       spelled(action.Summary),
		Details:      []api.Detail{},
		Risks:        []string{},
		Choices:      []api.Choice{api.Once},
	}
	for _, detail := range action.Details {
		approval.Details = append(approval.Details, api.Detail{Label: spelled(detail.Label), Text: text.Visible(detail.Text)})
	}
	for line := range strings.Lines(action.Diff) {
		approval.Diff = append(approval.Diff, spelled(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
	}
	if action.Judge != "" {
		approval.Risks = append(approval.Risks, inspect(action.Judge).risks...)
	}
	if action.Command != nil {
		found := inspect(action.Command.Line())
		approval.Risks = append(approval.Risks, found.risks...)
		if found.openEnded {
			approval.Details = append(approval.Details, api.Detail{Label: "grants", Text: "a full shell: it can go on to run anything"})
		} else {
			approval.Choices = append(approval.Choices, api.Always)
		}
		if action.Space != "" && request.Who.Guest() == "" {
			approval.Choices = append(approval.Choices, api.InSpace)
		}
	}
	if action.Folder != "" {
		approval.Choices = append(approval.Choices, api.Always)
		approval.Details = append(approval.Details, api.Detail{Label: api.AlwaysLabel, Text: "would cover all in " + spelled(string(action.Folder)) + ", but for private files and .git"})
	}
	if !action.InPerson {
		approval.Choices = append(approval.Choices, api.ForATime)
	}
	approval.Choices = append(approval.Choices, api.Refuse)
	return approval
}

// spelled leaves ␊ to mean a line break and nothing else, since a phone shows it as one.
func spelled(s string) string { return text.Visible(strings.ReplaceAll(s, "␊", `\u240a`)) }
