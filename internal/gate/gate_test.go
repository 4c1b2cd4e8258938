package gate

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"ibeji/internal/api"
)

func openGate(t *testing.T) *Gate {
	g, err := Open("desktop", filepath.Join(t.TempDir(), "access.json"), func(api.Event) {})
	if err == nil {
		err = g.Change(Reset("laptop", api.PromptMode))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

// ask reports how a request ends: refused, or admitted and later cut off.
func ask(t *testing.T, g *Gate) <-chan error {
	ended := make(chan error, 1)
	go func() {
		ctx, pass, err := g.Admit(t.Context(), Request{Who: "laptop", Action: running("/", "true"), Waiting: func(api.Approval) {}})
		if err == nil {
			defer pass.Release()
			<-ctx.Done()
			err = context.Cause(ctx)
		}
		ended <- err
	}()
	synctest.Wait()
	return ended
}

func TestPromptExpiresAfterExactlyAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := openGate(t), time.Now()
		ended := ask(t, g)
		id := g.Approvals()[0].ID
		if err := <-ended; !api.Is(err, api.TimedOut) || time.Since(began) != time.Minute {
			t.Errorf("it ended with %v after %s", err, time.Since(began))
		}
		if _, err := g.Answer(api.AnswerRequest{ID: id, Choice: api.Always}, ""); !api.Is(err, api.NotFound) || len(g.Policy().Rules) > 0 {
			t.Errorf("a late answer gave %v", err)
		}
	})
}

func TestFirstAnswerWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := openGate(t)
		ended, id := ask(t, g), g.Approvals()[0].ID
		_, first := g.Answer(api.AnswerRequest{ID: id, Choice: api.Refuse}, "")
		_, second := g.Answer(api.AnswerRequest{ID: id, Choice: api.Once}, "")
		if err := <-ended; first != nil || !api.Is(second, api.NotFound) || !api.Is(err, api.Declined) {
			t.Errorf("got %v, %v and %v", first, second, err)
		}
	})
}

func TestTimedRuleEndsWhatItAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := openGate(t), time.Now()
		seenByThePerson := ask(t, g)
		if _, err := g.Answer(api.AnswerRequest{ID: g.Approvals()[0].ID, Choice: api.ForATime, For: api.Duration(time.Hour)}, ""); err != nil {
			t.Fatal(err)
		}
		if err := <-ask(t, g); !api.Is(err, api.Denied) || time.Since(began) != time.Hour {
			t.Errorf("it ended with %v after %s", err, time.Since(began))
		}
		if synctest.Wait(); len(seenByThePerson) > 0 || len(g.Policy().Rules) > 0 {
			t.Error("what the person approved should run on, and the rule be gone")
		}
	})
}

func TestPromptsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := openGate(t)
		for range usualRoom.prompts {
			ask(t, g)
		}
		if err := <-ask(t, g); !api.Is(err, api.Busy) {
			t.Errorf("one more gave %v", err)
		}
	})
}

func TestAccessIsTakenAwayEvenIfThatCannotBeSaved(t *testing.T) {
	g := openGate(t)
	if err := os.RemoveAll(filepath.Dir(g.file.Path)); err != nil {
		t.Fatal(err)
	}
	if g.Change(SetMode(api.ModeRequest{Mode: api.BypassMode})) == nil || g.Policy().Mode != api.PromptMode {
		t.Error("access was widened without being saved")
	}
	if g.Change(RemoveAccess(api.RemoveAccessRequest{Who: "laptop"})) == nil || g.Policy().Mode != api.NoMode {
		t.Error("access was kept, or the failure hidden")
	}
}
