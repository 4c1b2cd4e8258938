package job

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
)

// stopGrace is the time between asking a job to end and killing it.
const stopGrace = 2 * time.Second

// sessionsOf returns a job's session, and those that its descendants lead, as a test runner's
// browser does. A daemon that has cut itself off from the job, such as tmux, is not among them.
func sessionsOf(session int, id string) []int {
	sessions := []int{session}
	for _, pid := range host.Processes() {
		if pid != session && inSession(pid, pid) && host.Getenv(pid, IDVariable) == id &&
			slices.ContainsFunc(host.Lineage(pid), func(ancestor int) bool { return inSession(ancestor, session) }) {
			sessions = append(sessions, pid)
		}
	}
	return sessions
}

func inSession(pid, session int) bool {
	within, err := unix.Getsid(pid)
	return err == nil && within == session
}

// endSessions sends signals, and kills what is left after the grace unless enough closes first.
func endSessions(sessions []int, enough <-chan struct{}, signals ...syscall.Signal) {
	giveUp := time.After(stopGrace)
	for _, signal := range append(signals, syscall.SIGCONT) {
		signalSessions(sessions, signal)
	}
	for pause := time.Millisecond; len(host.SessionGroups(sessions...)) > 0; pause *= 2 {
		select {
		case <-enough:
			return
		case <-giveUp:
			signalSessions(sessions, syscall.SIGKILL)
			return
		case <-time.After(pause):
		}
	}
}

func signalSessions(sessions []int, signal syscall.Signal) {
	for _, group := range host.SessionGroups(sessions...) {
		_ = syscall.Kill(-group, signal)
	}
}
