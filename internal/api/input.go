package api

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"
)

// inputWindow is how far a caller may run ahead of the handler's reading.
const inputWindow = 2 << 20

// inputQueue holds a call's input, and gives the caller credit as it is read.
// The first credit goes out with the first read, so a request that is refused
// consumes none of the caller's input.
type inputQueue struct {
	out *frameWriter

	mu      sync.Mutex
	changed sync.Cond
	queued  bytes.Buffer
	owed    int
	end     error
}

func newInputQueue(out *frameWriter) *inputQueue {
	q := &inputQueue{out: out, owed: inputWindow}
	q.changed.L = &q.mu
	return q
}

func (q *inputQueue) add(data []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.end != nil || q.queued.Len()+q.owed+len(data) > inputWindow {
		return errors.New("the caller sent input that was not asked for")
	}
	q.queued.Write(data)
	q.changed.Signal()
	return nil
}

// finish sets what Read returns once the queue is empty. The first end counts.
func (q *inputQueue) finish(end error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.end == nil {
		q.end = end
	}
	q.changed.Signal()
}

func (q *inputQueue) Read(buf []byte) (int, error) {
	if credit := q.takeCredit(); credit > 0 {
		// If this fails the connection is gone, and finish is on its way.
		_ = q.out.write(creditFrame, binary.BigEndian.AppendUint32(nil, uint32(credit)))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.queued.Len() == 0 {
		if q.end != nil {
			return 0, q.end
		}
		q.changed.Wait()
	}
	n, err := q.queued.Read(buf)
	q.owed += n
	return n, err
}

// takeCredit returns the credit due, once there is enough to be worth a frame.
func (q *inputQueue) takeCredit() (credit int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.owed >= inputWindow/4 {
		credit, q.owed = q.owed, 0
	}
	return credit
}
