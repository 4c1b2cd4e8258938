package copier

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/place"
	"ibeji/internal/text"
)

// blockSize is what most disks round a file up to.
const blockSize = 4 << 10

// checkDisk refuses a copy that could only fail after it had been sent.
func (p *Plan) checkDisk() error {
	folder := filepath.Dir(p.stagingPath())
	if p.unmade {
		return p.checkRoom(p.Places.Home)
	}
	var staging unix.Stat_t
	if err := cmp.Or(unix.Stat(folder, &staging), unix.Access(folder, unix.W_OK)); err != nil {
		return p.refuse(p.Places.Find(folder), err)
	}
	checked := map[int]bool{-1: true}
	for i := range p.items {
		if it := &p.items[i]; (it.fate == created || it.fate == replaced) && !checked[it.In] {
			checked[it.In] = true
			if err := p.checkFolder(p.items[it.In].at, &staging); err != nil {
				return p.refuse(p.items[it.In].at, err)
			}
		}
	}
	return p.checkRoom(folder)
}

func (p *Plan) checkFolder(folder place.Place, staging *unix.Stat_t) error {
	var stat unix.Stat_t
	if unix.Stat(folder.Path, &stat) == nil && stat.Dev != staging.Dev {
		return api.Errorf(api.Failed, "%s on %s is on a disk of its own, so nothing was copied", folder.Path, p.Places.Machine).Hintf("copy into that folder by itself")
	}
	return unix.Access(folder.Path, unix.W_OK)
}

// checkRoom counts what an earlier try has left as room.
func (p *Plan) checkRoom(folder string) error {
	var needed int64
	for i := range p.items {
		if it := &p.items[i]; it.fate > merged {
			needed = min(needed+(it.Size+blockSize-1)/blockSize*blockSize, 1<<60)
		}
	}
	disk, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer disk.Close()
	free, err := host.FreeSpace(int(disk.Fd()))
	if err != nil || free >= needed {
		return nil
	}
	_ = filepath.Walk(p.stagingPath(), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			needed -= info.Size()
		}
		return nil
	})
	if free >= needed {
		return nil
	}
	return api.Errorf(api.Failed, "the copy needs %s, and the disk of %s on %s has %s free, so nothing was sent", text.Size(needed), folder, p.Places.Machine, text.Size(free)).
		Hintf("make room there; a file that is replaced takes up room until the new one is whole")
}
