package client

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/transport"
	"ibeji/pair"
)

// Links is the link to the twin, and one to each host that this machine is a guest of.
type Links struct {
	Twin *Link

	ctx     context.Context
	folder  string
	running sync.WaitGroup

	mu    sync.Mutex
	hosts []*Link
}

// OpenLinks takes up the hosts that are recorded in a folder. Their links end with ctx.
func OpenLinks(ctx context.Context, twin *Link, folder string) (*Links, error) {
	l := &Links{Twin: twin, ctx: ctx, folder: folder}
	records, _ := os.ReadDir(folder)
	for _, record := range records {
		if filepath.Ext(record.Name()) != ".json" {
			continue
		}
		trust, err := pair.OpenTrust(filepath.Join(folder, record.Name()))
		if err != nil {
			return nil, err
		}
		if host, _ := trust.Current(); host.Hosting == nil || api.HasCome(host.Hosting.Ends, time.Now()) {
			_ = trust.End()
		} else {
			l.start(trust)
		}
	}
	return l, nil
}

// start makes a link that offers the host nothing.
func (l *Links) start(trust *pair.Trust) *Link {
	host, _ := trust.Current()
	ctx, stop := context.WithCancel(l.ctx)
	context.AfterFunc(host.Lasts, stop)
	options := l.Twin.options
	options.Trust, options.Hello = trust, func() transport.Hello { return l.Twin.options.Hello().ForStrangers() }
	options.Serve = func(ctx context.Context, conn *transport.Conn, _ pair.Pairing) {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		conn.Ignore()
	}
	link := New(options)
	l.hosts = append(l.hosts, link)
	l.running.Go(func() {
		link.Run(ctx)
		link.Wait()
	})
	return link
}

// Wait returns once the context has ended the hosts' links.
func (l *Links) Wait() { l.running.Wait() }

// Add records a host, in place of an earlier record of the same one. It gets another name if its own is taken.
func (l *Links) Add(host pair.Twin) (*Link, error) {
	if err := l.forget(host.Key); err != nil {
		return nil, err
	}
	host.Name = api.FreeName(host.Name, func(name string) bool {
		_, err := l.To(name)
		return err == nil || strings.EqualFold(name, l.Twin.options.Hello().Name)
	})
	if err := os.MkdirAll(l.folder, 0o700); err != nil {
		return nil, err
	}
	trust, err := pair.OpenTrust(filepath.Join(l.folder, host.Key.ID()+".json"))
	if err == nil {
		err = trust.Begin(host)
	}
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.start(trust), nil
}

// MakeRoomFor forgets the host that has become the twin, and renames one that has the twin's name.
func (l *Links) MakeRoomFor(twin pair.Twin) (err error) {
	err = l.forget(twin.Key)
	for _, link := range l.Hosts() {
		if host, _ := link.Pairing(); err == nil && strings.EqualFold(host.Name, twin.Name) {
			_, err = l.Add(host.Twin)
		}
	}
	return err
}

func (l *Links) forget(key pair.Key) error {
	for _, link := range l.Hosts() {
		if host, known := link.Pairing(); known && transport.SameKey(host.Key, key) {
			return l.Remove(host.Name)
		}
	}
	return nil
}

// Remove forgets a host.
func (l *Links) Remove(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.hosts, func(host *Link) bool { return strings.EqualFold(host.Name(), name) })
	if i < 0 {
		return api.Errorf(api.NotFound, "this machine is no guest of %q", name).Hintf("`ibeji devices` lists its hosts")
	}
	trust := l.hosts[i].options.Trust
	l.hosts = slices.Delete(slices.Clone(l.hosts), i, i+1)
	return trust.End()
}

// Hosts returns their links.
func (l *Links) Hosts() []*Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hosts
}

// All returns the twin's link first, if there is a twin.
func (l *Links) All() []*Link {
	return slices.DeleteFunc(append([]*Link{l.Twin}, l.Hosts()...), func(link *Link) bool { return link.Name() == "" })
}

// To returns the link to a device. Empty means the twin.
func (l *Links) To(device string) (*Link, error) {
	_, err := l.Twin.Resolve(device)
	if err == nil {
		return l.Twin, nil
	}
	var names []string
	for _, host := range l.Hosts() {
		if names = append(names, host.Name()); strings.EqualFold(host.Name(), device) {
			return host, nil
		}
	}
	if failure := api.AsError(err); len(names) > 0 {
		return nil, failure.Hintf("name a machine that this one is a guest of (%s); otherwise, %s", strings.Join(names, ", "), failure.Hint)
	} else if device != "" && errors.Is(err, api.ErrUnpaired) {
		return nil, api.Errorf(api.NotPaired, "this machine is not paired with %q", device).Hintf("%s, or `ibeji join` with a code from there", failure.Hint)
	}
	return nil, err
}

// Lost reports whether a device is not known, or is a host that has ended its invite.
func (l *Links) Lost(device string) bool {
	link, err := l.To(device)
	if err != nil {
		return true
	}
	link.mu.Lock()
	defer link.mu.Unlock()
	return link != l.Twin && len(link.peers) == 0 && api.Is(link.problem, api.NotPaired)
}

// Resolve returns the name of the device meant.
func (l *Links) Resolve(device string) (string, error) {
	link, err := l.To(device)
	if err != nil {
		return "", err
	}
	return link.Name(), nil
}

// Call is Link.Call on a device.
func (l *Links) Call(ctx context.Context, device string, header api.Header, streams api.Streams) (json.RawMessage, error) {
	link, err := l.To(device)
	if err != nil {
		return nil, err
	}
	return link.Call(ctx, header, streams)
}

// Stream is Link.Stream on a device.
func (l *Links) Stream(ctx context.Context, device string, header api.Header, notice func(string)) (*transport.Stream, error) {
	link, err := l.To(device)
	if err != nil {
		return nil, err
	}
	return link.Stream(ctx, header, notice)
}
