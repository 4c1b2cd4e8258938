package pair

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/state"
)

const maxAddresses = 16

// Twin is the one machine that this one trusts. A host is recorded in the same way.
type Twin struct {
	// Name is fixed at pairing. The twin cannot later pass itself off as another.
	Name   string    `json:"name"`
	Key    Key       `json:"key"`
	Paired time.Time `json:"paired"`
	// Addresses are hints, the last to have worked first. Only Key decides.
	Addresses []netip.AddrPort `json:"addresses"`
	// Inbound is set while the twin can dial this machine but not be dialled.
	Inbound bool `json:"inbound,omitempty"`
	// Hosting is set for a host, which is trusted with nothing.
	Hosting *api.Hosting `json:"hosting,omitempty"`
}

// Reached returns the twin with an address that just worked put first.
func (t Twin) Reached(address netip.AddrPort) Twin {
	others := slices.DeleteFunc(slices.Clone(t.Addresses), func(known netip.AddrPort) bool { return known == address })
	t.Addresses, t.Inbound = append([]netip.AddrPort{address}, others...), false
	return t.Learned(nil)
}

// Learned returns the twin with new addresses put behind the first, and the
// stalest dropped.
func (t Twin) Learned(addresses []netip.AddrPort) Twin {
	fresh := slices.DeleteFunc(slices.Clone(addresses), func(address netip.AddrPort) bool { return slices.Contains(t.Addresses, address) })
	first := min(len(t.Addresses), 1)
	all := slices.Concat(t.Addresses[:first], fresh, t.Addresses[first:])
	t.Addresses = all[:min(len(all), maxAddresses)]
	return t
}

// Pairing is a twin, and how long it is trusted for.
type Pairing struct {
	Twin
	// Lasts ends when the pairing does. Connections must end with it.
	Lasts context.Context
}

// Trust is the stored record of the twin.
type Trust struct {
	file state.File[Twin]

	mu      sync.Mutex
	current *Pairing
	end     context.CancelFunc
}

// OpenTrust loads the record, which need not exist.
func OpenTrust(path string) (*Trust, error) {
	t := &Trust{file: state.File[Twin]{Path: path, Version: 1, Check: func(twin Twin) error {
		if !api.IsName(twin.Name) || twin.Key.PublicKey == nil {
			return errors.New("it lacks the twin's name or key")
		}
		return nil
	}}}
	twin, found, err := t.file.Load()
	if found {
		t.begin(twin)
	}
	return t, err
}

func (t *Trust) begin(twin Twin) {
	t.current = &Pairing{Twin: twin}
	t.current.Lasts, t.end = context.WithCancel(context.Background())
}

// Current returns the pairing, if there is one.
func (t *Trust) Current() (Pairing, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == nil {
		return Pairing{}, false
	}
	return *t.current, true
}

// Begin records a twin where there was none.
func (t *Trust) Begin(twin Twin) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		return AlreadyPaired(t.current.Name)
	}
	err := t.file.Save(twin)
	if err == nil {
		t.begin(twin)
	}
	return err
}

// Update changes where the twin is found, unless that pairing has since ended.
func (t *Trust) Update(of Pairing, change func(Twin) Twin) (changed bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == nil || of.Lasts.Err() != nil {
		return false, nil
	}
	before := t.current.Twin
	t.current.Twin = change(before)
	if t.current.Inbound == before.Inbound && slices.Equal(t.current.Addresses, before.Addresses) {
		return false, nil
	}
	return true, t.file.Save(t.current.Twin)
}

// End forgets the twin. The trust ends even if the record cannot be removed.
func (t *Trust) End() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		t.current = nil
		t.end()
	}
	return t.file.Remove()
}

// AlreadyPaired refuses a second twin.
func AlreadyPaired(name string) error {
	return api.Errorf(api.AlreadyPaired, "this machine is already paired with %s", name).
		Hintf("run `ibeji unpair` to pair anew, or `ibeji pair HOST` if %s only has a new address", name)
}
