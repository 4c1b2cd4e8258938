// Package desktop shows things to the person at this machine.
package desktop

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/login"
	"ibeji/internal/text"
)

// startTime is how long an opener has to fail in. One that is the browser itself never ends.
const startTime = time.Second

// openers lists the commands that could open something on a system, the best first.
func openers(system, browser string, request api.OpenRequest) (commands [][]string) {
	switch {
	case request.App != "" && system == "darwin":
		return [][]string{{"open", "-a", request.App}}
	case request.App != "":
		return [][]string{{request.App}, {strings.ToLower(request.App)}, {"gtk-launch", request.App}}
	}
	// By custom BROWSER is a list of programs or, with %s for the URL, of command lines.
	for choice := range strings.SplitSeq(browser, ":") {
		words := strings.Fields(choice)
		for i, word := range words {
			words[i] = strings.ReplaceAll(word, "%s", request.URL)
		}
		if strings.Contains(choice, "%s") {
			commands = append(commands, words)
		} else if len(words) > 0 {
			commands = append(commands, []string{choice, request.URL}, append(words, request.URL))
		}
	}
	if system == "darwin" {
		return append(commands, []string{"open", request.URL})
	}
	return append(commands, []string{"xdg-open", request.URL})
}

// Open opens a URL or an app, which is then the person's own and outlives the daemon.
func Open(ctx context.Context, env login.Env, request api.OpenRequest) error {
	for _, words := range openers(runtime.GOOS, env.Get("BROWSER"), request) {
		if path, err := env.LookPath(words[0], "/"); err == nil {
			return start(ctx, &exec.Cmd{Path: path, Args: words, Env: env, Dir: env.Get("HOME"), SysProcAttr: &syscall.SysProcAttr{Setsid: true}})
		}
	}
	if request.App != "" {
		return api.Errorf(api.NotFound, "there is no app called %s", request.App).Hintf("give the name of its program")
	}
	return api.Errorf(api.NotFound, "nothing is there to open a URL with").Hintf("install xdg-utils there, or set BROWSER in its shell's profile")
}

func start(ctx context.Context, cmd *exec.Cmd) error {
	// A file and not a pipe, which would kill it once the daemon has gone.
	complaints, err := os.CreateTemp("", "ibeji-open-")
	if err != nil {
		return err
	}
	defer complaints.Close()
	os.Remove(complaints.Name())
	cmd.Stderr = complaints
	if err = context.Cause(ctx); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	exited := make(chan error, 1)
	// This ends with the process.
	go func() { exited <- cmd.Wait() }()
	select {
	case err = <-exited:
	case <-time.After(startTime):
	}
	if err == nil {
		return nil
	}
	said := make([]byte, 300)
	n, _ := complaints.ReadAt(said, 0)
	return api.Errorf(api.Failed, "%s failed (%v): %s", cmd.Args[0], err, text.Shorten(strings.TrimSpace(string(said[:n])), 200)).
		Hintf("check that someone is logged in to a desktop there, and that the daemon was started from it")
}
