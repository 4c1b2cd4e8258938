package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/op"
	"ibeji/internal/space"
	"ibeji/internal/stockssh"
	"ibeji/internal/tunnel"
	"ibeji/pair"
)

// Pairing begins and ends the pairing, and reports on the twin.
type Pairing struct {
	Trust   *pair.Trust
	Pairer  *pair.Pairer
	Invites *pair.Invites
	Link    *client.Link
	Links   *client.Links
	Gate    *gate.Gate
	SSH     stockssh.Files
	Spaces  *space.Manager
	Tunnels *tunnel.Manager
	Publish func(api.Event)
}

// Register adds the operations to a table.
func (p *Pairing) Register(table *op.Table) {
	table.Query(api.Devices, p.devices)
	table.Query(api.SSHConfig, p.sshConfig)
	table.Change(api.Pair, func(api.PairRequest) string { return "pair this machine with another" }, p.pair)
	// Unpairing drops every deny too, and makes room for a new twin.
	table.Change(api.Unpair, func(api.None) string { return "unpair this machine" }, p.unpair)
}

// devices lists the twin first.
func (p *Pairing) devices(ctx context.Context, _ op.Call, _ api.None) ([]api.Device, error) {
	links := p.Links.All()
	devices := make([]api.Device, len(links))
	var looking sync.WaitGroup
	for i, link := range links {
		looking.Go(func() {
			if devices[i], _ = link.Device(ctx); link == p.Link {
				devices[i].LocalMode = p.Gate.Policy().Access(time.Now()).Mode
			}
		})
	}
	looking.Wait()
	return slices.DeleteFunc(devices, func(device api.Device) bool { return device.Name == "" }), nil
}

func (p *Pairing) sshConfig(context.Context, op.Call, api.None) (api.SSHSetup, error) {
	if len(p.Links.All()) == 0 {
		return api.SSHSetup{}, api.ErrUnpaired
	}
	return p.writeSSH()
}

func (p *Pairing) pair(ctx context.Context, call op.Call, request api.PairRequest) (api.Paired, error) {
	mode := cmp.Or(request.Mode, api.PromptMode)
	if err := api.OneOf("mode", mode, api.Modes); err != nil {
		return api.Paired{}, err
	}
	if pairing, paired := p.Trust.Current(); paired {
		return p.move(ctx, pairing, request.Target)
	}
	keeper := pair.Keeper{Keep: func(twin pair.Twin) error { return p.keep(twin, mode) }, Forget: p.Forget}
	twin, err := p.Pairer.Pair(ctx, request.Target, person{call.Streams, request.Nearby}, keeper)
	if err != nil {
		return api.Paired{}, err
	}
	p.Link.Wake()
	paired := api.Paired{Name: twin.Name}
	if len(twin.Addresses) > 0 {
		paired.Address = twin.Addresses[0].String()
	}
	return paired, nil
}

// keep sets the policy first, so that no twin is ever judged by its forerunner's.
func (p *Pairing) keep(twin pair.Twin, mode api.Mode) error {
	if err := p.Gate.Change(gate.Reset(twin.Name, mode)); err != nil {
		return err
	}
	if err := p.Trust.Begin(twin); err != nil {
		return errors.Join(err, p.Gate.Change(gate.Reset("", api.NoMode)))
	}
	// A twin is neither guest nor host.
	return errors.Join(p.Invites.RevokeFor(twin.Key), p.Links.MakeRoomFor(twin), p.devicesChanged())
}

// devicesChanged brings all that goes by the machines' names into line.
func (p *Pairing) devicesChanged() error {
	defer p.Publish(api.Event{Kind: api.DevicesChanged})
	_, err := p.writeSSH()
	return errors.Join(err, p.Tunnels.Prune())
}

func (p *Pairing) writeSSH() (api.SSHSetup, error) {
	var hosts []stockssh.Host
	for _, link := range p.Links.All() {
		if pairing, known := link.Pairing(); known {
			hosts = append(hosts, stockssh.Host{Name: pairing.Name, Key: pairing.Key.String()})
		}
	}
	return p.SSH.Write(hosts)
}

func (p *Pairing) move(ctx context.Context, pairing pair.Pairing, target string) (api.Paired, error) {
	if target == "" {
		return api.Paired{}, pair.AlreadyPaired(pairing.Name)
	}
	addresses, err := pair.Resolve(ctx, target)
	if err != nil && strings.EqualFold(target, pairing.Name) {
		return api.Paired{}, pair.AlreadyPaired(pairing.Name)
	} else if err != nil {
		return api.Paired{}, err
	}
	address, err := p.Link.Move(ctx, pairing, addresses)
	return api.Paired{Name: pairing.Name, Address: address.String(), Moved: true}, err
}

func (p *Pairing) unpair(context.Context, op.Call, api.None) (api.Unpaired, error) {
	pairing, paired := p.Trust.Current()
	if !paired {
		return api.Unpaired{}, api.ErrUnpaired
	}
	told := p.Link.Goodbye()
	return api.Unpaired{Name: pairing.Name, Told: told}, p.Forget()
}

// Forget ends the pairing, and with it all that the twin is doing here.
func (p *Pairing) Forget() error {
	return errors.Join(p.Trust.End(), p.Gate.Change(gate.Reset("", api.NoMode)), p.Spaces.RemoveAll(), p.devicesChanged())
}

// Restore brings the policy and ssh's files into line with the record of the twin,
// which a crash or an upgrade can leave them behind.
func (p *Pairing) Restore() error {
	pairing, paired := p.Trust.Current()
	if p.Gate.Policy().Twin != pairing.Name {
		// Whatever was denied is not known, so the twin starts with nothing.
		if err := p.Gate.Change(gate.Reset(pairing.Name, api.NoMode)); err != nil {
			return err
		}
	}
	if !paired {
		return errors.Join(p.Spaces.RemoveAll(), p.devicesChanged())
	}
	return p.devicesChanged()
}

// person is the caller of api.Pair, as the pairing window sees them.
type person struct {
	api.Streams
	wantsNearby bool
}

func (p person) Sighted(nearby []api.Nearby) {
	if p.wantsNearby {
		_ = p.Emit(api.PairEvent{Nearby: &nearby})
	}
}

func (p person) Confirm(ctx context.Context, question api.PairEvent) (bool, error) {
	if err := p.Emit(question); err != nil {
		return false, err
	}
	for {
		select {
		case encoded := <-p.Controls:
			var answer api.PairAnswer
			if json.Unmarshal(encoded, &answer) == nil && answer.Digits == question.Digits {
				return answer.Match, nil
			}
		case <-ctx.Done():
			question.Digits = ""
			return false, errors.Join(ctx.Err(), p.Emit(question))
		}
	}
}
