package sshd

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

const maxAmbient = 64

// session turns a stock client's session channel into a call of api.Run or api.SFTP.
type session struct {
	channel  ssh.Channel
	agent    string
	request  api.RunRequest
	size     api.Size
	controls api.Mailbox
	leave    context.CancelCauseFunc

	// asked is set once a command or shell is requested, and started once it runs.
	asked, sftp  bool
	started      atomic.Bool
	outputClosed atomic.Bool
	// writing keeps CloseWrite apart from writes, which the library does not. A revoked
	// SFTP session's workers may write after its call has returned.
	writing sync.RWMutex
}

// serveSession never waits in its loop, so a prompt stalls no other channel.
func serveSession(ctx context.Context, channel ssh.Channel, requests <-chan *ssh.Request, machine string, calls Calls) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, leave := context.WithCancelCause(ctx)
	// Only the end of the requests says that the channel is gone. Reads cannot.
	defer leave(api.ErrCallerLeft)
	spare := context.AfterFunc(ctx, func() { channel.Close() })

	s := &session{channel: channel, controls: api.NewMailbox(), leave: leave}
	for request := range requests {
		hadAsked := s.asked
		_ = request.Reply(s.handle(request), nil)
		if s.asked && !hadAsked {
			spare()
			running.Go(func() {
				defer channel.Close()
				defer survive("a session")
				s.run(ctx, calls.Remote(machine))
			})
		}
		if request.Type == "subsystem" && !s.sftp || request.Type == "x11-req" || strings.HasPrefix(request.Type, "auth-agent-req") {
			calls.NotOffered(machine, request.Type)
		}
	}
}

func (s *session) handle(request *ssh.Request) bool {
	switch request.Type {
	case "window-change":
		var size windowSize
		if ssh.Unmarshal(request.Payload, &size) != nil || s.request.Terminal == nil {
			return false
		}
		s.size = size.over(s.size)
		s.controls.Post(api.RunControl{Resize: new(s.size)})
		return true
	case "signal":
		var signal struct{ Name string }
		if ssh.Unmarshal(request.Payload, &signal) != nil || !s.asked || len(signal.Name) > 16 {
			return false
		}
		if !s.started.Load() {
			s.leave(errInterrupted)
		}
		s.controls.Post(api.RunControl{Signal: signal.Name})
		return true
	case "eow@openssh.com":
		s.outputClosed.Store(true)
		return true
	default:
		return !s.asked && s.prepare(request)
	}
}

// prepare handles the requests that make sense only before the command.
func (s *session) prepare(request *ssh.Request) bool {
	switch request.Type {
	case "env":
		var variable struct{ Name, Value string }
		if ssh.Unmarshal(request.Payload, &variable) != nil {
			return false
		} else if variable.Name == api.AgentVariable {
			s.agent = variable.Value
			return true
		}
		return s.setAmbient(variable.Name, variable.Value)
	case "pty-req":
		var pty struct {
			Term                         string
			Columns, Rows, Width, Height uint32
			Modes                        []byte
		}
		if ssh.Unmarshal(request.Payload, &pty) != nil || s.request.Terminal != nil {
			return false
		}
		s.setAmbient("TERM", pty.Term)
		s.size = windowSize{pty.Columns, pty.Rows, pty.Width, pty.Height}.over(api.Size{})
		s.request.Terminal = &api.Terminal{Size: s.size, Modes: parseModes(pty.Modes)}
		return true
	case "exec":
		var exec struct{ Command string }
		if s.asked = ssh.Unmarshal(request.Payload, &exec) == nil; s.asked {
			s.request.Command = []api.Raw{api.Raw(exec.Command)}
		}
	case "subsystem":
		var subsystem struct{ Name string }
		s.sftp = ssh.Unmarshal(request.Payload, &subsystem) == nil && subsystem.Name == "sftp"
		s.asked = s.sftp
	case "shell":
		s.asked = true
	}
	return s.asked
}

func (s *session) setAmbient(name, value string) bool {
	pair := name + "=" + value
	ok := api.IsAmbient(pair) && len(s.request.Ambient) < maxAmbient
	if ok {
		s.request.Ambient = append(s.request.Ambient, pair)
	}
	return ok
}

func (s *session) run(ctx context.Context, call api.Handler) {
	request := s.request
	request.Input = api.UnknownInput
	var input io.Reader = wholeInput{s.channel}
	if request.Terminal != nil {
		input = s.watchForInterrupt(ctx)
	}
	header := api.Run.Header("ssh", s.agent, request)
	if s.sftp {
		header = api.SFTP.Header("sftp", s.agent, api.None{})
	}
	encoded, err := call(ctx, header, api.Streams{
		Input:    input,
		Stdout:   heldWriter{closableOutput{s}, s.writing.RLocker()},
		Stderr:   s.channel.Stderr(),
		Notice:   func(remark string) { s.say("ibeji: " + text.Visible(remark) + "\n") },
		Event:    func(json.RawMessage) error { s.started.Store(true); return nil },
		Controls: s.controls,
	})
	var exit api.Exit
	if err == nil {
		err = json.Unmarshal(encoded, &exit)
	}
	if api.Is(err, api.Abandoned) && s.outputClosed.Load() {
		exit = api.Exit{Signal: "PIPE"}
	} else if err != nil {
		s.say(api.AsError(err).Report())
		exit = api.Exit{Status: api.AsError(err).Code.ExitStatus()}
	}
	s.sendExit(exit)
}

// say writes to a client that may have its terminal in raw mode.
func (s *session) say(lines string) {
	if s.request.Terminal != nil {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	_, _ = io.WriteString(heldWriter{s.channel.Stderr(), s.writing.RLocker()}, lines)
}

func (s *session) sendExit(exit api.Exit) {
	if exit.Signal == "" {
		_, _ = s.channel.SendRequest("exit-status", false, binary.BigEndian.AppendUint32(nil, uint32(exit.Status)))
	} else {
		_, _ = s.channel.SendRequest("exit-signal", false, ssh.Marshal(struct {
			Signal            string
			CoreDumped        bool
			Message, Language string
		}{Signal: signalName(exit.Signal), CoreDumped: exit.CoreDumped}))
	}
	// A stalled write is not waited for. The channel's close follows, and ends it.
	if s.writing.TryLock() {
		defer s.writing.Unlock()
		_ = s.channel.CloseWrite()
	}
}

// signalName marks one that RFC 4254 section 6.10 does not list as an extension.
func signalName(name string) string {
	if slices.Contains(strings.Fields("ABRT ALRM FPE HUP ILL INT KILL PIPE QUIT SEGV TERM USR1 USR2"), name) {
		return name
	}
	return name + "@ibeji"
}

type windowSize struct{ Columns, Rows, Width, Height uint32 }

// over ignores a side of no length, as RFC 4254 section 6.2 asks.
func (w windowSize) over(was api.Size) api.Size {
	fit := func(n uint32) uint16 { return uint16(min(n, math.MaxUint16)) }
	return api.Size{Columns: cmp.Or(fit(w.Columns), was.Columns), Rows: cmp.Or(fit(w.Rows), was.Rows), Width: fit(w.Width), Height: fit(w.Height)}
}

// parseModes reads the encoded terminal modes of RFC 4254 section 8.
func parseModes(encoded []byte) map[uint8]uint32 {
	modes := map[uint8]uint32{}
	for ; len(encoded) >= 5 && encoded[0] != 0 && encoded[0] < 160; encoded = encoded[5:] {
		modes[encoded[0]] = binary.BigEndian.Uint32(encoded[1:])
	}
	return modes
}
