package sshd

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
)

var requestTypes = []string{"env", "pty-req", "exec", "shell", "subsystem", "window-change", "signal", "eow@openssh.com", "x11-req"}

// script spells each request as its type's number, its payload's length and its payload.
func script(requests ...ssh.Request) (encoded []byte) {
	for _, each := range requests {
		encoded = append(append(encoded, byte(slices.Index(requestTypes, each.Type)), byte(len(each.Payload))), each.Payload...)
	}
	return encoded
}

// FuzzSession sends a stock client's requests in any order. What was asked for never
// changes once it has gone to the gate, and nothing that could steer a command goes unseen.
func FuzzSession(f *testing.F) {
	env := func(name, value string) ssh.Request {
		return ssh.Request{Type: "env", Payload: ssh.Marshal(struct{ Name, Value string }{name, value})}
	}
	word := func(kind, text string) ssh.Request {
		return ssh.Request{Type: kind, Payload: ssh.Marshal(struct{ Text string }{text})}
	}
	size := ssh.Marshal(windowSize{Columns: 80, Rows: 24})
	pty := ssh.Request{Type: "pty-req", Payload: slices.Concat(word("", "xterm").Payload, size, word("", "\x35\x00\x00\x00\x01\x00").Payload)}
	f.Add(script(env("LANG", "C.UTF-8"), env("LD_PRELOAD", "x"), env(api.AgentVariable, "claude"), word("exec", "make"), word("signal", "INT"), word("exec", "rm")))
	f.Add(script(pty, env("LC_ALL", "../x"), ssh.Request{Type: "shell"}, ssh.Request{Type: "window-change", Payload: size}, pty))
	f.Add(script(word("subsystem", "other"), word("subsystem", "sftp"), env("TERM", "dumb")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		s := &session{controls: api.NewMailbox(), leave: func(error) {}}
		asked := func() []any { return []any{api.Run.Header("ssh", s.agent, s.request), s.sftp, s.asked} }
		var judged []any
		for len(sent) >= 2 {
			end := min(2+int(sent[1]), len(sent))
			s.handle(&ssh.Request{Type: requestTypes[int(sent[0])%len(requestTypes)], Payload: sent[2:end]})
			if sent = sent[end:]; judged == nil && s.asked {
				judged = asked()
			}
		}
		if judged != nil && !reflect.DeepEqual(judged, asked()) {
			t.Errorf("%s became %s", judged, asked())
		}
		for _, pair := range s.request.Ambient {
			name, _, _ := strings.Cut(pair, "=")
			if strings.ContainsAny(pair, "/ $`\n\x00") || !strings.HasPrefix(name, "LC_") && !strings.Contains(" LANG TERM COLORTERM GIT_PROTOCOL ", " "+name+" ") {
				t.Errorf("%q would be set unseen", pair)
			}
		}
		if len(s.request.Env) > 0 || len(s.request.Ambient) > maxAmbient || len(s.request.Command) > 1 || s.sftp && len(s.request.Command) > 0 {
			t.Errorf("the request is %+v", s.request)
		}
		for len(s.controls) > 0 {
			var control api.RunControl
			if err := json.Unmarshal(<-s.controls, &control); err != nil || control.Take || control.HandBack || control.Resize != nil && s.request.Terminal == nil {
				t.Errorf("there is a control %+v: %v", control, err)
			}
		}
	})
}
