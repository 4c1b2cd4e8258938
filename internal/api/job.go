package api

import (
	"time"
)

// Job is a command or a shell that is running, or whose outcome is still kept.
type Job struct {
	ID string `json:"id"`
	// Name is set for a shell.
	Name string `json:"name,omitempty"`
	Who  Asker  `json:"who"`
	// Command has what looks like a secret hidden, as in the trace.
	Command  string    `json:"command"`
	Cwd      Raw       `json:"cwd"`
	PID      int       `json:"pid"`
	Terminal bool      `json:"terminal"`
	Detached bool      `json:"detached"`
	Started  time.Time `json:"started"`
	// Driver is whoever may type into it.
	Driver Asker `json:"driver,omitempty"`
	// Ended is set once it is over, with Exit or, if ibeji had to stop it, Failure.
	Ended   time.Time `json:"ended,omitzero"`
	Exit    *Exit     `json:"exit,omitempty"`
	Failure *Error    `json:"failure,omitempty"`
}

// BareShell is the Command of a job that is only a shell.
const BareShell = "a shell"

// Title is its command, after its name if it has one.
func (j Job) Title() string {
	if j.Name == "" {
		return j.Command
	}
	return "[" + j.Name + "] " + j.Command
}

// Running reports whether the job has yet to end.
func (j Job) Running() bool { return j.Ended.IsZero() }

// Describe implements Describer.
func (j Job) Describe() string {
	switch {
	case j.Failure != nil:
		return string(j.Failure.Code)
	case j.Exit != nil:
		return j.Exit.Describe()
	default:
		return "running"
	}
}

// JobsRequest lists the jobs that the caller's machine started or, with All, everyone's.
type JobsRequest struct {
	All bool `json:"all,omitempty"`
}

// JobRequest names a job by its ID, or a running shell by its name.
type JobRequest struct {
	Job string `json:"job"`
}

// Describe implements Describer.
func (r JobRequest) Describe() string { return r.Job }

// AttachRequest follows a job until it ends. The call's events and controls are those of Run.
type AttachRequest struct {
	JobRequest
	// Watch only looks.
	Watch bool `json:"watch,omitempty"`
	// Size is the caller's terminal's, which a job takes from its driver.
	Size *Size `json:"size,omitempty"`
	// From is how many bytes of output the caller already has.
	From int64 `json:"from,omitempty"`
	// Again is set after a cut. Control is then taken from nobody else.
	Again bool `json:"again,omitempty"`
	// Resume carries on a Run that was cut off, so the caller's leaving hangs the job up.
	Resume bool `json:"resume,omitempty"`
	// For, if set, is how long to stay. The output that was already there is sent in any case.
	For Duration `json:"for,omitempty"`
	// BringHome waits for the job's space once it has ended, as Run does.
	BringHome bool `json:"bring_home,omitempty"`
}

// ScreenRequest reads a lasting terminal as text, after typing into it if there are Keys.
type ScreenRequest struct {
	JobRequest
	Keys Raw `json:"keys,omitempty"`
	// For is the longest wait for the job to end, to show Until, or to be silent for Quiet.
	// After Enter, Until counts only in what follows the line that was typed.
	For   Duration `json:"for,omitempty"`
	Until string   `json:"until,omitempty"`
	Quiet Duration `json:"quiet,omitempty"`
	// Printed asks for this many of the last bytes that led to the screen.
	Printed int64 `json:"printed,omitempty"`
}

// Screen is a job as it now stands. Only a detached one with a terminal has Shown, while it runs.
type Screen struct {
	Job   Job    `json:"job"`
	Shown *Shown `json:"shown,omitempty"`
}

// Shown is what is on a terminal. The cursor's Row and Column count from 1.
type Shown struct {
	Text   string `json:"text"`
	Row    int    `json:"row"`
	Column int    `json:"column"`
	// Scrolled is set if lines have gone off the top.
	Scrolled bool `json:"scrolled,omitempty"`
	Printed  Raw  `json:"printed,omitempty"`
}
