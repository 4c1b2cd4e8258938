package sftpd

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// hollow is a disk that takes everything and keeps nothing.
type hollow struct{}

func (hollow) Fileread(*sftp.Request) (io.ReaderAt, error) {
	return bytes.NewReader([]byte("text")), nil
}
func (hollow) Filewrite(*sftp.Request) (io.WriterAt, error)  { return hollow{}, nil }
func (hollow) WriteAt(data []byte, _ int64) (int, error)     { return len(data), nil }
func (hollow) Filecmd(*sftp.Request) error                   { return nil }
func (hollow) Filelist(*sftp.Request) (sftp.ListerAt, error) { return infos{info{name: "a"}}, nil }

func packet(kind byte, fields ...any) []byte {
	body := []byte{kind}
	for _, field := range fields {
		if word, ok := field.(int); ok {
			body = binary.BigEndian.AppendUint32(body, uint32(word))
		} else {
			body = append(body, ssh.Marshal(struct{ Text string }{field.(string)})...)
		}
	}
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

type tapped struct {
	io.Reader
	io.WriteCloser
}

// FuzzTap puts the tap before the library. It changes no byte, and never waits for an answer that is not coming.
func FuzzTap(f *testing.F) {
	const initPacket, closePacket, setStatPacket, openDirPacket, readDirPacket, statPacket, extendedPacket = 1, 4, 9, 11, 12, 17, 200
	hello := packet(initPacket, 3)
	f.Add(slices.Concat(hello, packet(openPacket, 1, "a", 0x1a, hasSize|hasPerms, 0, 9, 0o4755), packet(writePacket, 2, "1", 0, 0, "text"), packet(statPacket, 3, "a"), packet(closePacket, 4, "1")))
	f.Add(slices.Concat(hello, packet(openPacket, 1, "/a", 1, 0), packet(readPacket, 2, "1", 0, 0, 9), packet(readPacket, 3, "1", 0, 2, 9), packet(setStatPacket, 4, "a", hasPerms, 0o600)))
	f.Add(slices.Concat(hello, packet(mkdirPacket, 1, "../b", hasOwner|hasPerms, 1, 1, 0o700), packet(openDirPacket, 2, "b"), packet(readDirPacket, 3, "1"),
		packet(extendedPacket, 4, "posix-rename@openssh.com", "a", "b"), packet(writePacket, 5, "1", 0, 0, "")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		var passed bytes.Buffer
		tap := newTap(ctx, bytes.NewReader(sent), io.Discard, "/home")
		_ = sftp.NewRequestServer(tapped{io.TeeReader(tap, &passed), tap}, sftp.Handlers{FileGet: hollow{}, FilePut: hollow{}, FileCmd: hollow{}, FileList: hollow{}}).Serve()
		if ctx.Err() != nil || !bytes.HasPrefix(sent, passed.Bytes()) {
			t.Errorf("the library was given %q: %v", &passed, ctx.Err())
		}
		for name, noted := range tap.notes {
			if noted.mode > 0o777 || !path.IsAbs(name) {
				t.Errorf("the mode %o was noted for %q", noted.mode, name)
			}
		}
	})
}
