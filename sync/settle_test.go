package sync

import "testing"

// No write is logged when both sides turn out to hold the same, so only the stored base can
// say that they did.
func TestWhatABarrierPassedOutlivesACrash(t *testing.T) {
	r := newRig(t, noWatcher)
	r.a.write("kept=1")
	must(t, r.barrier(r.a, true))
	r.disconnect()
	r.a.write("deleted=1", "edited=1")
	r.b.write("deleted=1", "edited=1")
	r.sync()
	r.shutDown()

	r.b.remove("deleted")
	r.b.write("edited=2")
	r.agree("edited=2", "kept=1")
}
