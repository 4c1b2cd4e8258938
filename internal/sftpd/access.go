package sftpd

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/pkg/sftp"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/paths"
	"ibeji/internal/place"
)

// refusalTime is how long a refusal answers for the person, after the last try that it stopped.
const refusalTime = 30 * time.Second

// maxAnswers bounds what a session remembers, and the leave that the gate holds for it.
const maxAnswers = 1 << 16

// use is one thing that a request does to one place.
type use struct {
	at    place.Place
	write bool
	// verb completes "wants to", before the path.
	verb string
	// isFolder is set if the place is, or is to be, a folder that work will follow in.
	isFolder bool
}

// answer is what the gate said of a scope. A prompt holds up the whole session, so one
// answer has to do for a whole folder.
type answer struct {
	scope
	// refusedUntil is zero for leave, which lasts as long as the session.
	refusedUntil time.Time
}

// scope is what is asked for at once.
type scope struct {
	path                string
	write, private, git bool
	// filesOnly leaves out the folders in path, and exact all that is in it.
	filesOnly, exact bool
}

func (s scope) covers(u use) bool {
	_, within := paths.Relative(u.at.Path, s.path)
	if s.filesOnly {
		within = filepath.Dir(u.at.Path) == s.path && !u.isFolder
	} else if s.exact {
		within = u.at.Path == s.path
	}
	return within && (s.write || !u.write) && (s.private || u.at.Class == place.Open) && (s.git || !u.at.InGit())
}

// refuses is narrower than covers: a no to more is not a no to less.
func (a answer) refuses(u use) bool {
	return a.write == u.write && a.private == (u.at.Class == place.Private) && a.covers(u) && time.Now().Before(a.refusedUntil)
}

// allow is the only way to a place.
func (s *session) allow(u use) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if u.at.Class == place.Open && !u.write || u.at.Class != place.Forbidden && slices.ContainsFunc(s.answers, func(a answer) bool { return a.refusedUntil.IsZero() && a.covers(u) }) {
		return nil
	}
	if i := slices.IndexFunc(s.answers, func(a answer) bool { return a.refuses(u) }); i >= 0 {
		s.answers[i].refusedUntil = time.Now().Add(refusalTime)
		return sftp.ErrSSHFxPermissionDenied
	}
	s.answers = slices.DeleteFunc(s.answers, func(a answer) bool { return api.HasCome(a.refusedUntil, time.Now()) })
	if len(s.answers) >= maxAnswers {
		return s.refuse(api.Errorf(api.Busy, "this SFTP session has asked about %d places", maxAnswers).Hintf("start another"))
	}
	asked, action, err := s.question(u)
	if err != nil {
		return s.refuse(err)
	}
	inPerson, err := s.call.Admit(action)
	if err != nil {
		asked.git = true
		s.answers = append(s.answers, answer{asked, time.Now().Add(refusalTime)})
		return s.refuse(err)
	}
	// A rule never covers .git, so that is asked about when it is reached.
	asked.git = inPerson || action.Folder == ""
	s.answers = append(s.answers, answer{scope: asked})
	return nil
}

// refuse says why on the client's stderr, since SFTP's own status cannot.
func (s *session) refuse(why error) error {
	failure := api.AsError(why)
	s.call.Noticef("%s: %s; %s", failure.Code, failure.Message, failure.Hint)
	return sftp.ErrSSHFxPermissionDenied
}

// question words a use for the gate, with all that leave for it would cover.
func (s *session) question(u use) (asked scope, action gate.Action, err error) {
	capability, doing := api.CanRead, "reading "
	if u.write {
		capability, doing = api.CanWrite, "reading, writing, replacing and deleting "
	}
	if action.Needs, err = u.at.Needs(capability); err != nil {
		return asked, action, err
	}
	asked = scope{write: u.write, private: u.at.Class == place.Private}
	top := s.widen(u, &asked)
	asked.path, action.Summary = top.Path, u.verb+" "+u.at.Path
	what := "all in " + top.Path
	switch {
	case asked.filesOnly:
		what = "the files directly in " + top.Path
	case asked.exact:
		what = top.Path
	}
	if asked.private && !asked.exact {
		what += ", private files too,"
	} else if !asked.private && !u.at.InGit() {
		action.Folder = top.ForRule()
	}
	action.AddDetail("grants", doing+what+" until this SFTP session ends")
	return asked, action, nil
}

// widen returns the place that is asked for in a use's stead. It is never all of home.
func (s *session) widen(u use, asked *scope) place.Place {
	// The private files of one download are asked for together.
	if above := s.listedAbove(u.at); !u.write && above != "" {
		return s.places.Find(above).AsFolder()
	}
	if !u.write || u.at.IsHome() {
		asked.exact = !u.isFolder || u.at.Leads()
		return u.at
	}
	// The private files of one upload are asked for together.
	if i := slices.IndexFunc(s.answers, func(a answer) bool {
		_, within := paths.Relative(u.at.Path, a.path)
		return within && a.write && !a.filesOnly && !a.exact && a.refusedUntil.IsZero()
	}); i >= 0 {
		return s.places.Find(s.answers[i].path).AsFolder()
	}
	// git writes all over its own folder, and then in the one above.
	if top := u.at; top.InGit() {
		for top.InGit() {
			top = top.Parent()
		}
		if top.Class == place.Open && !top.IsHome() {
			return top
		}
	}
	switch folder := u.at.Parent(); {
	case u.isFolder:
		asked.exact = u.at.Class != place.Open && u.at.Leads()
		return u.at
	case folder.IsHome() && !asked.private:
		asked.filesOnly = true
		return folder
	case folder.Leads() && (folder.IsHome() || folder.Class != place.Open):
		asked.exact = true
		return u.at
	default:
		return folder
	}
}

func (s *session) listedAbove(at place.Place) string {
	for _, folder := range s.listed {
		if _, within := paths.Relative(at.Path, folder); within {
			return folder
		}
	}
	return ""
}

// allowLook lets through what a listing of an open folder shows anyway, and the way there.
func (s *session) allowLook(at, folder place.Place, isFolder bool) error {
	if folder.Class == place.Open || at.Leads() {
		return context.Cause(s.ctx)
	}
	return s.allow(use{at: at, verb: "look at", isFolder: isFolder})
}
