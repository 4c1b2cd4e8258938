package pair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lockout"
	"ibeji/internal/state"
	"ibeji/internal/transport"
)

const (
	// listedFor is how long an invite that is over is still listed, and its guest's name not given again.
	listedFor  = 7 * 24 * time.Hour
	maxInvites = 256
)

// invite has Secret until it is used, and Key from then on.
type invite struct {
	api.Invite
	Secret codeSecret `json:"secret,omitempty"`
	Key    *Key       `json:"key,omitempty"`
}

// Grantor is the gate, which alone says what a guest may do.
type Grantor interface {
	// Grant and Withdraw give and take the access of an invite that has been used.
	Grant(api.Invite) error
	Withdraw(api.Asker) error
	Granted(api.Asker) bool
}

// Invites is the record of codes, and of the keys that have used them.
type Invites struct {
	Own     ssh.PublicKey
	Hello   func() transport.Hello
	Trust   *Trust
	Grantor Grantor

	file    state.File[[]invite]
	guesses *lockout.Counter

	mu  sync.Mutex
	all []invite
	// stays has each guest that has connected, and ends its connections.
	stays map[api.Asker]stay
}

type stay struct {
	context.Context
	end context.CancelFunc
}

// Load reads the record, which need not exist.
func (v *Invites) Load(dir state.Dir) (err error) {
	if v.guesses, err = lockout.Open(dir.Path("wrong-codes.json")); err != nil {
		return err
	}
	v.file, v.stays = state.File[[]invite]{Path: dir.Path("invites.json"), Version: 1, Check: checkInvites}, map[api.Asker]stay{}
	v.all, _, err = v.file.Load()
	return err
}

func checkInvites(all []invite) error {
	if slices.ContainsFunc(all, func(each invite) bool { return (each.Guest == "") != (each.Key == nil) }) {
		return errors.New("a guest lacks its name or its key")
	}
	return nil
}

func (v *Invites) listed() []invite {
	return slices.DeleteFunc(slices.Clone(v.all), func(each invite) bool { return each.Over(time.Now().Add(-listedFor)) })
}

// List returns the invites, oldest first.
func (v *Invites) List() []api.Invite {
	v.mu.Lock()
	defer v.mu.Unlock()
	invites := []api.Invite{}
	for _, each := range v.listed() {
		invites = append(invites, each.Invite)
	}
	return invites
}

// Make returns a new invite, with the only copy of its code.
func (v *Invites) Make(request api.InviteRequest) (api.Invite, error) {
	if err := api.OneOf("level", request.Level, api.GuestLevels); err != nil {
		return api.Invite{}, err
	}
	code := newCode()
	made := invite{Secret: secretOf(code, v.Own), ID: api.NewID(), Level: request.Level, Created: time.Now().Round(0)}
	if request.For > 0 {
		made.Ends = made.Created.Add(time.Duration(request.For))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	next := append(v.listed(), made)
	if len(next) > maxInvites {
		return api.Invite{}, api.Errorf(api.Busy, "there are %d invites already", maxInvites).Hintf("revoke some; each is forgotten a week after its end")
	} else if err := v.file.Save(next); err != nil {
		return api.Invite{}, err
	}
	v.all, made.Code = next, code[:codeLength/2]+"-"+code[codeLength/2:]
	return made.Invite, nil
}

// Revoke ends an invite, given its ID or its guest. The access ends even if that cannot be saved.
func (v *Invites) Revoke(id string) (api.Invite, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.IndexFunc(v.all, func(each invite) bool {
		return each.ID == id || !each.Over(time.Now()) && each.Guest == api.NewGuest(strings.TrimPrefix(id, string(api.NewGuest(""))))
	})
	if i < 0 {
		return api.Invite{}, api.Errorf(api.NotFound, "there is no invite %q", id).Hintf("`ibeji invite list` shows them")
	}
	err := v.revoke(i)
	return v.all[i].Invite, cmp.Or(v.file.Save(v.all), err)
}

// RevokeFor ends the invite of a machine that has become the twin.
func (v *Invites) RevokeFor(key ssh.PublicKey) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.revokeFor(key) == "" {
		return nil
	}
	return v.file.Save(v.all)
}

// revokeFor returns the name that the machine last had.
func (v *Invites) revokeFor(key ssh.PublicKey) (was api.Asker) {
	for i, each := range v.all {
		if each.Key != nil && transport.SameKey(key, each.Key) {
			was, _ = each.Guest, v.revoke(i)
		}
	}
	return was
}

func (v *Invites) revoke(i int) (err error) {
	if each := &v.all[i]; !each.Over(time.Now()) {
		if each.Ends, each.Revoked, each.Secret = time.Now().Round(0), true, nil; each.Guest != "" {
			err = v.Grantor.Withdraw(each.Guest)
		}
	}
	return err
}

// Review ends the connections of the guests whom the gate no longer knows.
func (v *Invites) Review() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for who, stay := range v.stays {
		if !v.Grantor.Granted(who) {
			stay.end()
			delete(v.stays, who)
		}
	}
}

// Guest returns the guest whose key this is, as the SSH server takes the twin.
func (v *Invites) Guest(key ssh.PublicKey) (Pairing, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, each := range v.all {
		if each.Key == nil || !transport.SameKey(key, each.Key) || each.Over(time.Now()) || !v.Grantor.Granted(each.Guest) {
			continue
		}
		if _, staying := v.stays[each.Guest]; !staying {
			lasts, end := context.WithCancel(context.Background())
			v.stays[each.Guest] = stay{lasts, end}
		}
		return Pairing{Twin{Name: string(each.Guest), Key: *each.Key}, v.stays[each.Guest]}, true
	}
	return Pairing{}, false
}
