package job

import (
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

const (
	// askerVariable marks a job and its offspring as another machine's doing.
	askerVariable = "IBEJI_ASKER"
	// IDVariable has the ID of the job that a process is part of.
	IDVariable = "IBEJI_JOB"
)

// asker returns who a job is for, if that is another machine.
func (s Spec) asker() api.Asker {
	if s.Leave.Own {
		return ""
	}
	return s.Who
}

func marksOf(spec Spec, runnerID string) []string {
	marks := []string{IDVariable + "=" + spec.ID}
	if spec.asker() != "" {
		marks = append(marks, askerVariable+"="+string(spec.Who)+"/"+runnerID)
	} else if agent, _ := spec.Who.Split(); agent != "" {
		marks = append(marks, api.AgentVariable+"="+agent)
	}
	return marks
}

// StartedFor says for which other machine a process, or an ancestor, was started.
// The session gives away one that cleared its environment, and the environment
// one that left the session or outlived the job.
func (r *runner) StartedFor(pid int) (api.Asker, bool) {
	lineage := host.Lineage(pid)
	if len(lineage) == 0 && pid > 0 {
		return "unknown", true
	}
	for _, member := range lineage {
		session, _ := unix.Getsid(member)
		r.mu.Lock()
		who := r.sessions[session]
		r.mu.Unlock()
		if who != "" {
			return who, true
		}
		if who := r.markOn(member); who != "" {
			return who, true
		}
	}
	return "", false
}

func (r *runner) markOn(pid int) api.Asker {
	if who, ours := strings.CutSuffix(host.Getenv(pid, askerVariable), "/"+r.id); ours {
		return api.Asker(who)
	}
	return ""
}
