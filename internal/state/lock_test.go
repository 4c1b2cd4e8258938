package state

import (
	"context"
	"sync"
	"testing"

	"ibeji/internal/api"
)

func TestAskingAboutTheLockKeepsNoDaemonOut(t *testing.T) {
	dir := Dir(t.TempDir())
	asking, stop := context.WithCancel(t.Context())
	var asker sync.WaitGroup
	defer asker.Wait()
	defer stop()
	asker.Go(func() {
		for asking.Err() == nil {
			dir.Locked()
		}
	})
	for range 300 {
		lock, err := dir.Lock()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := dir.Lock(); !api.Is(err, api.AlreadyRunning) {
			t.Fatalf("a second daemon got %v", err)
		}
		lock.Close()
	}
}
