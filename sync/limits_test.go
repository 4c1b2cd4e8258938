package sync

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

// Both the limit and the space are scaled down, to keep this quick.
func TestOneMessageCarriesAMillionAndAHalfPaths(t *testing.T) {
	const scale, paths = 64, 1_500_000
	carry := func(sent message) error {
		var stream bytes.Buffer
		out := transfer.NewWire[message](t.Context(), new(bytes.Buffer), &stream)
		out.Send(sent)
		out.Drain()
		_, err := transfer.NewWireWithin[message](t.Context(), &stream, io.Discard, transfer.MaxMessage/scale).Await(func(m message) *message { return &m })
		return err
	}
	var batch folder.Batch
	var opening hello
	for i := range paths / scale {
		path := fmt.Sprintf("packages/package-%d/src/components/some-component/file-%d.tsx", i/100, i)
		// Whole seconds, as from an archive, end in a zero byte and so count for more.
		file := plan.Entry{Kind: plan.File, Perm: 0o644, Time: time.Unix(1_800_000_000+int64(i), 0).UnixNano(), Size: int64(i), Hash: sha256.Sum256([]byte(path))}
		batch.Steps = append(batch.Steps, plan.Step{Path: path, Was: file, To: file})
		opening.Writes = append(opening.Writes, plan.Write{Batch: 1, Path: path, Was: file, To: file, SourceTime: file.Time, Boots: [2]string{fmt.Sprintf("%36d", 1), fmt.Sprintf("%36d", 2)}})
	}
	must(t, errors.Join(carry(message{Apply: &batch}), carry(message{Hello: &opening})))

	// Empty steps are a few bytes each, and take as much memory as any.
	if err := carry(message{Apply: &folder.Batch{Steps: make([]plan.Step, 4*paths/scale)}}); !errors.Is(err, transfer.ErrTooMany) {
		t.Errorf("four times as many gave %v", err)
	}
}
