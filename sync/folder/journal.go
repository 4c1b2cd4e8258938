package folder

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/state"
	"ibeji/sync/plan"
)

// The journal is a heading and then pages, each with its length and checksum. A
// page that a crash cut short, and all after it, never happened.
const (
	journalHeading = "ibeji space journal %d\n"
	journalVersion = 1
	pagePrefix     = 8
	// runway is zeroed ahead of the end. A write into it needs no change of the
	// file's size, so its flush does not wait for the file system's own journal.
	runway = 256 << 10
)

// page is one addition to the journal.
type page struct {
	Epoch, Partner string
	Kept           *kept
	Index          []indexed
	Base           []plan.Change
	Writes         []plan.Write
	// Done says which of the last page of writes were made.
	Done []bool
	// Settled drops the writes up to this batch, which the base now covers.
	Settled uint64
}

type indexed struct {
	Path   string
	Record record
}

// stored is what the pages add up to.
type stored struct {
	epoch, partner string
	kept           kept
	index          plan.Tree[record]
	base           plan.Tree[plan.Entry]
	writes         []plan.Write
	settled        uint64
	// compact is the size of the first page, which held nothing stale when it was written.
	compact int64
}

func (s *stored) add(p page) {
	s.epoch, s.partner = cmp.Or(p.Epoch, s.epoch), cmp.Or(p.Partner, s.partner)
	if p.Kept != nil {
		s.kept = *p.Kept
	}
	for _, each := range p.Index {
		s.index.Set(each.Path, each.Record)
	}
	for _, change := range p.Base {
		s.base.Set(change.Path, change.Entry)
	}
	s.settled = max(s.settled, p.Settled)
	s.writes = unsettled(append(s.writes, p.Writes...), p.Settled)
	if first := len(s.writes) - len(p.Done); first >= 0 {
		for i, done := range p.Done {
			s.writes[first+i].Done = done
		}
	}
}

func unsettled(writes []plan.Write, settled uint64) []plan.Write {
	first := slices.IndexFunc(writes, func(write plan.Write) bool { return write.Batch > settled })
	if first < 0 {
		return nil
	}
	return writes[first:]
}

type journal struct {
	path           string
	point          func(Point)
	epoch, partner string
	settled        uint64
	file           *os.File
	// end is where the next page goes, and room where the zeros after it stop.
	end, room int64
	// compact is the size that the journal had when it last held nothing stale.
	compact int64
}

func (j *journal) open() (stored, error) {
	found, end, err := j.load()
	if errors.Is(err, os.ErrNotExist) {
		return found, j.rewrite(found)
	} else if err != nil {
		return found, err
	}
	j.epoch, j.partner, j.settled, j.compact = found.epoch, found.partner, found.settled, found.compact
	return found, j.reopen(end)
}

func (j *journal) load() (found stored, end int64, err error) {
	found = stored{index: plan.Tree[record]{}, base: plan.Tree[plan.Entry]{}}
	content, err := os.ReadFile(j.path)
	if err != nil {
		return found, 0, err
	}
	var version int
	heading, rest, _ := bytes.Cut(content, []byte("\n"))
	if _, _ = fmt.Sscanf(string(heading)+"\n", journalHeading, &version); version > journalVersion {
		return found, 0, state.TooNew(j.path, version, journalVersion)
	}
	for version > 0 && len(rest) >= pagePrefix {
		size, body := int(binary.BigEndian.Uint32(rest)), rest[pagePrefix:]
		var next page
		if size == 0 || size > len(body) || crc32.ChecksumIEEE(body[:size]) != binary.BigEndian.Uint32(rest[4:]) ||
			gob.NewDecoder(bytes.NewReader(body[:size])).Decode(&next) != nil {
			break
		}
		found.add(next)
		found.compact = cmp.Or(found.compact, int64(size))
		rest = body[size:]
	}
	// The first page is written with the file, in one step.
	if found.epoch == "" {
		return found, 0, api.Errorf(api.BadState, "%s is damaged", j.path).Hintf("move it away: the two folders are then merged, and nothing is deleted")
	}
	return found, int64(len(content) - len(rest)), nil
}

func (j *journal) reopen(end int64) (err error) {
	j.close()
	if j.file, err = os.OpenFile(j.path, os.O_WRONLY, 0); err != nil {
		return err
	}
	j.end, j.room = end, end
	return j.file.Truncate(end)
}

func (j *journal) close() { j.file.Close() }

func encodePage(to []byte, p page) ([]byte, error) {
	buf := bytes.NewBuffer(append(to, make([]byte, pagePrefix)...))
	err := gob.NewEncoder(buf).Encode(p)
	prefix := buf.Bytes()[len(to):]
	binary.BigEndian.PutUint32(prefix, uint32(len(prefix)-pagePrefix))
	binary.BigEndian.PutUint32(prefix[4:], crc32.ChecksumIEEE(prefix[pagePrefix:]))
	return buf.Bytes(), err
}

func (j *journal) append(p page, durable bool) error {
	encoded, err := encodePage(nil, p)
	if err != nil {
		return err
	}
	return j.write(encoded, durable)
}

func (j *journal) write(encoded []byte, durable bool) error {
	end := j.end + int64(len(encoded))
	if end > j.room {
		encoded = append(encoded, make([]byte, runway)...)
	}
	_, err := j.file.WriteAt(encoded, j.end)
	if err == nil && durable {
		err = host.FlushAhead(int(j.file.Fd()))
	}
	if err != nil {
		return fmt.Errorf("sync cannot keep its records: %w", err)
	}
	j.room, j.end = max(j.room, j.end+int64(len(encoded))), end
	if durable {
		j.point(Point{Logged: end})
	}
	return nil
}

// rewrite replaces the journal. With no epoch, the records start over.
func (j *journal) rewrite(with stored) error {
	whole := page{Epoch: cmp.Or(with.epoch, rand.Text()), Partner: with.partner, Kept: &with.kept, Writes: with.writes, Settled: with.settled}
	for path, seen := range with.index.Under("") {
		whole.Index = append(whole.Index, indexed{path, seen})
	}
	for path, entry := range with.base.Under("") {
		whole.Base = append(whole.Base, plan.Change{Path: path, Entry: entry})
	}
	content, err := encodePage(fmt.Appendf(nil, journalHeading, journalVersion), whole)
	if err == nil {
		err = state.Replace(j.path, content, 0o600)
	}
	if err != nil {
		return err
	}
	j.epoch, j.partner, j.settled, j.compact = whole.Epoch, whole.Partner, whole.Settled, int64(len(content))
	defer j.point(Point{Logged: int64(len(content))})
	return j.reopen(int64(len(content)))
}

// tidy rewrites the journal once most of it is stale. entries is how many are live.
func (j *journal) tidy(entries int64) error {
	const roughEntrySize = 256
	if j.end < 4*max(j.compact/2, entries*roughEntrySize)+4<<20 {
		return nil
	}
	found, _, err := j.load()
	if err != nil {
		return err
	}
	return j.rewrite(found)
}
