package space

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"ibeji/internal/state"
	"ibeji/sync/plan"
	"ibeji/sync/trash"
)

func TestTrashThatFillsFastIsPrunedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = trash.MaxBytes / 8
		s := (&Manager{Dir: state.Dir(t.TempDir())}).newSpace(Record{ID: "one"})
		s.ctx, s.stop = context.WithCancel(t.Context())
		defer s.stop()
		go s.keepTrashInBounds()
		for version := range 18 {
			slot, err := s.trash().Slot(trash.Item{Time: time.Now().Add(time.Duration(version) * time.Millisecond), Path: "log", Replaced: true}, t.TempDir())
			if err != nil || os.WriteFile(slot, nil, 0o600) != nil || os.Truncate(slot, size) != nil {
				t.Fatalf("making %s: %v", slot, err)
			}
			s.countTrashed([]plan.Step{{Path: "log", Was: plan.Entry{Kind: plan.File, Size: size}}})
			synctest.Wait()
			if items, _ := s.trash().List(); len(items) == 0 || len(items) > 12 {
				t.Fatalf("the trash holds %d of %d versions", len(items), version+1)
			}
		}
	})
}
