package plan

import "testing"

func TestChangeOfModeThatACrashPreventedIsNotAgreed(t *testing.T) {
	plain := Entry{Kind: File, Size: 1, Hash: Hash{1}, Time: 5}
	executable := plain
	executable.Exec = true
	writes := []Write{{Batch: 1, Side: Replica, Path: "script", Was: plain, To: executable}}
	for replica, agreed := range map[Entry]int{plain: 0, executable: 1} {
		sides := [2]Tree[Entry]{{}, {}}
		sides[Master].Set("script", executable)
		sides[Replica].Set("script", replica)
		if changes := Recover(sides, writes, [2]string{}); len(changes) != agreed {
			t.Errorf("with %+v on the replica, the base gains %+v", replica, changes)
		}
	}
}

func TestDeleteAfterAWriteThatTookTwoTriesStands(t *testing.T) {
	old, updated := Entry{Kind: File, Size: 1, Hash: Hash{1}, Time: 5}, Entry{Kind: File, Size: 1, Hash: Hash{2}, Time: 6}
	writes := []Write{
		{Batch: 1, Side: Replica, Path: "notes", Was: old, To: updated},
		{Batch: 2, Side: Replica, Path: "notes", Was: old, To: updated, Done: true},
	}
	sides := [2]Tree[Entry]{{}, {}}
	sides[Master].Set("notes", updated)
	if changes := Recover(sides, writes, [2]string{}); !changes[len(changes)-1].Entry.Same(updated) {
		t.Errorf("the base gains %+v, by which the file would come back", changes)
	}
}
