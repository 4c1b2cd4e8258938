package api

import (
	"errors"
	"fmt"
	"slices"

	"ibeji/internal/text"
)

// Code says what kind of failure an Error is. Programs may rely on it.
type Code string

// The codes. ExitStatus gives the status that a command exits with for each.
const (
	Unreachable     Code = "unreachable"
	KeyMismatch     Code = "key_mismatch"
	VersionMismatch Code = "version_mismatch"
	NotPaired       Code = "not_paired"
	Declined        Code = "declined"
	Denied          Code = "denied"
	Paused          Code = "paused"
	TimedOut        Code = "timed_out"
	NotSynced       Code = "not_synced"
	SyncConflict    Code = "sync_conflict"
	Halted          Code = "halted"
	Differs         Code = "differs"
	Deadline        Code = "deadline"
	Usage           Code = "usage"
	NotFound        Code = "not_found"
	Busy            Code = "busy"
	BadState        Code = "bad_state"
	AlreadyRunning  Code = "already_running"
	AlreadyPaired   Code = "already_paired"
	Abandoned       Code = "abandoned"
	Failed          Code = "failed"
)

// ExitStatus is what a command exits with when it fails with this code.
func (c Code) ExitStatus() int {
	switch c {
	case Unreachable, KeyMismatch, VersionMismatch, NotPaired:
		return 255
	case Declined, Denied, Paused:
		return 254
	case TimedOut:
		return 253
	case NotSynced, SyncConflict:
		return 252
	case Deadline:
		return 124
	case Usage:
		return 2
	default:
		return 1
	}
}

// Error is a failure as every front end reports it: what happened and what to do.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
	// Cut is set if a call was cut off, so that its work may be going on.
	Cut bool `json:"cut,omitempty"`
}

// Failure is the JSON form of an Error.
type Failure struct {
	Error *Error `json:"error"`
}

// Errorf starts an Error. Finish it with Hintf.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Hintf returns the error with one line that says what to do about it.
func (e *Error) Hintf(format string, args ...any) *Error {
	return &Error{Code: e.Code, Message: e.Message, Hint: fmt.Sprintf(format, args...), Cut: e.Cut}
}

func (e *Error) Error() string { return e.Message }

// Report is the error as a person reads it. Its text may be another machine's.
func (e *Error) Report() string {
	return fmt.Sprintf("ibeji: %s: %s\n%s\n", text.Visible(string(e.Code)), text.Visible(e.Message), text.Visible(e.Hint))
}

// AsError gives any error a code and a hint.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return Errorf(Failed, "%v", err).Hintf("try again; `ibeji doctor` and `ibeji trace --errors` may say more")
}

// Is reports whether err has this code.
func Is(err error, code Code) bool {
	return err != nil && AsError(err).Code == code
}

// IsCut reports whether err cut a call off, so that its work may be going on.
func IsCut(err error) bool {
	return err != nil && AsError(err).Cut
}

// ErrUnpaired is the answer to anything that needs a twin when there is none.
var ErrUnpaired = &Error{Code: NotPaired, Message: "this machine has no twin", Hint: "run `ibeji pair` on both machines"}

// OneOf checks that value is among the choices, for a thing called what.
func OneOf[S ~string](what string, value S, choices []S) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return Errorf(Usage, "%q is not a %s", value, what).Hintf("use one of: %s", text.List(choices, ", "))
}
