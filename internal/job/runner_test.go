package job

import (
	"os"
	"testing"

	"ibeji/internal/api"
)

func TestJobsAreBounded(t *testing.T) {
	r := &runner{sessions: map[int]api.Asker{}}
	for pid := range maxJobs {
		r.sessions[-pid] = ""
	}
	if _, err := r.spawn(Spec{Args: []string{"true"}}, "/usr/bin/true", &os.ProcAttr{}); !api.Is(err, api.Busy) {
		t.Errorf("one more gave %v", err)
	}
}
