package ports

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"ibeji/internal/host"
	"ibeji/internal/nofollow"
)

const listening = "0A"

// sockets remembers each one's owner, since finding it takes a look at every process.
func (l *Lister) sockets(context.Context) (sockets []socket, err error) {
	addresses := map[string]netip.AddrPort{}
	if err := readTable("/proc/net/tcp", addresses); err != nil {
		return nil, err
	}
	if err := readTable("/proc/net/tcp6", addresses); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	owners, unknown := map[string]owner{}, map[string]bool{}
	for name := range addresses {
		var known bool
		if owners[name], known = l.owners[name]; !known {
			unknown[name] = true
		}
	}
	// This process comes first, since a child holds its sockets too for a moment.
	if len(unknown) > 0 {
		for _, pid := range append([]int{os.Getpid()}, host.Processes()...) {
			claim(pid, unknown, owners)
		}
	}
	l.owners = owners
	for name, address := range addresses {
		sockets = append(sockets, socket{address, owners[name]})
	}
	return sockets, nil
}

// readTable adds the listening sockets, by the name that a descriptor of each links to.
// They come first, so the connections after them are not read.
func readTable(path string, into map[string]netip.AddrPort) error {
	table, err := os.Open(path)
	if err != nil {
		return err
	}
	defer table.Close()
	lines := bufio.NewScanner(table)
	lines.Buffer(make([]byte, 256), 4096)
	for lines.Scan(); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) < 10 || fields[3] != listening {
			break
		}
		words, hexPort, _ := strings.Cut(fields[1], ":")
		raw, _ := hex.DecodeString(words)
		for i := 0; i+4 <= len(raw); i += 4 {
			binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
		}
		address, _ := netip.AddrFromSlice(raw)
		port, _ := strconv.ParseUint(hexPort, 16, 16)
		into["socket:["+fields[9]+"]"] = netip.AddrPortFrom(address, uint16(port))
	}
	return lines.Err()
}

// claim makes a process the owner of those unknown sockets that it holds.
func claim(pid int, unknown map[string]bool, owners map[string]owner) {
	if len(unknown) == 0 {
		return
	}
	descriptors, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return
	}
	defer descriptors.Close()
	names, _ := descriptors.Readdirnames(0)
	for _, fd := range names {
		if name, _ := nofollow.ReadLink(int(descriptors.Fd()), fd); unknown[name] {
			program, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
			owners[name] = owner{pid, strings.TrimSuffix(string(program), "\n")}
			delete(unknown, name)
		}
	}
}
