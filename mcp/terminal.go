package mcp

import (
	"context"
	"fmt"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func (c *call) look(ctx context.Context, request api.ScreenRequest) error {
	screen, err := api.Look.Call(ctx, c.client, request)
	if err == nil && screen.Shown == nil {
		// It ended too soon to be seen, and its last screen is kept as output.
		return c.readJob(ctx, readJobArguments{Job: screen.Job.ID})
	} else if err == nil {
		c.sayScreen(screen)
	}
	return err
}

func (c *call) sayScreen(screen api.Screen) {
	job, shown := screen.Job, screen.Shown
	status := fmt.Sprintf("job %s (%s), cursor at row %d, column %d", job.ID, job.Describe(), shown.Row, shown.Column)
	if agent, _ := job.Driver.Split(); job.Driver != "" && agent != c.client.Agent {
		status += "; " + string(job.Driver) + " has control"
	}
	if shown.Scrolled && job.Running() {
		status += "; read_job with offset 0 gives what has scrolled off"
	} else if shown.Scrolled {
		status += "; what has scrolled off is not kept once a job with a terminal ends"
	}
	c.say("%s\n%s", text.Visible(status), lastPage([]byte(shown.Text), pageSize).text)
}

type typeArguments struct {
	waitArguments
	Text string   `json:"text,omitempty" jsonschema:"A newline in it is Enter"`
	Keys []string `json:"keys,omitempty" jsonschema:"Pressed after the text: enter, tab, esc, backspace, delete, up, down, left, right, home, end, pageup, pagedown, or such as ctrl-c"`
}

func (c *call) typeInto(ctx context.Context, arguments typeArguments) error {
	request := arguments.screenRequest()
	request.Keys = api.Raw(strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace(arguments.Text))
	for _, name := range arguments.Keys {
		key, known := keyNamed(name)
		if !known {
			return api.Errorf(api.Usage, "there is no key called %q, so nothing was typed", name).Hintf("put plain characters in text")
		}
		request.Keys += api.Raw(key)
	}
	if request.Keys == "" {
		return api.Errorf(api.Usage, "there is nothing to type").Hintf("give text or keys; read_job only looks")
	}
	return c.look(ctx, request)
}

func keyNamed(name string) (key string, known bool) {
	name = strings.ReplaceAll(strings.ToLower(name), "+", "-")
	if letter, held := strings.CutPrefix(name, "ctrl-"); held && len(letter) == 1 && (letter >= "a" && letter <= "z" || strings.Contains(`[\]`, letter)) {
		return string(letter[0] & 0x1f), true
	}
	key, known = map[string]string{
		"enter": "\r", "tab": "\t", "esc": "\x1b", "escape": "\x1b", "backspace": "\x7f", "delete": "\x1b[3~", "space": " ",
		"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F", "pageup": "\x1b[5~", "pagedown": "\x1b[6~",
	}[name]
	return key, known
}
