// Package demo shows ibeji at work on one machine. Every step runs the real
// binary against real daemons.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/scratch"
	"ibeji/internal/text"
)

// stage is the two machines, and the screen that they share.
type stage struct {
	laptop, desktop *scratch.Machine
	screen          *screen
}

// Run plays the demo with the ibeji at binary, and leaves nothing behind.
func Run(ctx context.Context, binary string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	root, err := os.MkdirTemp("", "ibeji-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()

	s := stage{screen: &screen{out: out}}
	if s.laptop, err = scratch.New(root, "laptop", binary); err != nil {
		return err
	}
	if s.desktop, err = scratch.New(root, "desktop", binary); err != nil {
		return err
	}
	for _, machine := range []*scratch.Machine{s.laptop, s.desktop} {
		defer machine.Stop() //nolint:errcheck // How a scratch daemon ended is no part of the demo.
		if err := machine.Start(ctx); err != nil {
			return err
		}
	}
	s.tell("Two scratch daemons, laptop and desktop, are running on loopback.")
	for _, step := range []func(context.Context) error{s.pair, s.runWithPrompt, s.runByRule, s.share, s.tunnel, s.trace} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	s.tell("That was the demo, and it is now cleaned up. For real, run `ibeji pair` on two machines.")
	return nil
}

func (s stage) pair(ctx context.Context) error {
	digits, err := scratch.Pair(ctx, scratch.Side{Machine: s.laptop}, scratch.Side{Machine: s.desktop})
	if err != nil {
		return err
	}
	s.tell("They pair. Both show " + digits + ", and the demo confirms that in your place.")
	return s.show(ctx, s.laptop, "devices")
}

var greeting = []string{"run", "--", `echo "hello from $(basename "$HOME"), which runs $(uname -sm)"`}

func (s stage) runWithPrompt(ctx context.Context) error {
	s.tell("The laptop runs a command on the desktop, which asks its person first.")
	return s.showApproved(ctx, api.Always, greeting...)
}

// showApproved shows a command on the laptop, and the desktop's person approving it.
func (s stage) showApproved(ctx context.Context, choice api.Choice, command ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ran := make(chan error, 1)
	go func() {
		ran <- s.show(ctx, s.laptop, command...)
		cancel()
	}()
	prompt, err := s.desktop.AwaitPrompt(ctx)
	if err == nil {
		err = s.show(ctx, s.desktop, "approvals")
	}
	if err == nil {
		fmt.Fprintf(s.screen, "desktop$ ibeji approve %s%s\n", prompt.ID, map[api.Choice]string{api.Always: " --always", api.InSpace: " --space"}[choice])
		_, err = api.AnswerPrompt.Call(context.WithoutCancel(ctx), s.desktop.Client(), api.AnswerRequest{ID: prompt.ID, Choice: choice})
	}
	if err != nil {
		cancel()
	}
	return errors.Join(err, <-ran)
}

func (s stage) runByRule(ctx context.Context) error {
	s.tell("That answer made a rule, so the same command now runs at once.")
	return s.show(ctx, s.laptop, greeting...)
}

func (s stage) share(ctx context.Context) error {
	s.tell("The laptop shares a folder. The desktop is asked once.")
	folder := filepath.Join(s.laptop.Home, "atlas")
	save := func(content string) error {
		fmt.Fprintf(s.screen, "laptop$ echo %s > atlas/note.txt\n", content)
		return os.WriteFile(filepath.Join(folder, "note.txt"), []byte(content+"\n"), 0o644)
	}
	if err := cmp.Or(os.Mkdir(folder, 0o755), save("draft"), s.showApproved(ctx, api.Once, "space", "add", "atlas")); err != nil {
		return err
	}
	s.tell("A command there sees exactly what was just saved here, and its result is back when it returns.")
	if err := cmp.Or(save("final"), s.showApproved(ctx, api.InSpace, "run", "--cwd", "atlas", "--", "tr a-z A-Z < note.txt > LOUD.txt")); err != nil {
		return err
	}
	result, err := os.ReadFile(filepath.Join(folder, "LOUD.txt"))
	fmt.Fprintf(s.screen, "laptop$ cat atlas/LOUD.txt\n%s", result)
	return err
}

func (s stage) tunnel(ctx context.Context) error {
	s.tell("A server on the desktop appears on the laptop's localhost. Here both are one machine, so its port is taken and another is used.")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello through the tunnel") })}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer server.Close()
	serving.Go(func() { _ = server.Serve(listener) })
	if err := s.show(ctx, s.laptop, "tunnel", fmt.Sprint("desktop:", listener.Addr().(*net.TCPAddr).Port)); err != nil {
		return err
	}
	tunnels, err := api.Tunnels.Call(ctx, s.laptop.Client(), api.None{})
	if err != nil {
		return err
	}
	address := fmt.Sprint("http://localhost:", tunnels[0].LocalPort)
	fmt.Fprintf(s.screen, "laptop$ curl %s\n", address)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}).Get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(s.screen, response.Body)
	return err
}

func (s stage) trace(ctx context.Context) error {
	s.tell("The desktop has a record of it all.")
	return s.show(ctx, s.desktop, "trace", "-n", "8")
}

func (s stage) tell(line string) { fmt.Fprintf(s.screen, "\n# %s\n", line) }

// show runs an ibeji command as if it were typed on a machine.
func (s stage) show(ctx context.Context, on *scratch.Machine, args ...string) error {
	fmt.Fprintf(s.screen, "%s$ ibeji %s\n", on.Name, text.Join(args))
	cmd := on.Command(ctx, "ibeji", args...)
	cmd.Stdout, cmd.Stderr = s.screen, s.screen
	return cmd.Run()
}

// screen lets two commands write at once.
type screen struct {
	mu  sync.Mutex
	out io.Writer
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(data)
}
