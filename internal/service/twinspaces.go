package service

import (
	"context"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/op"
	"ibeji/internal/space"
)

// registerForTwin adds what the twin's daemon asks of this one about spaces.
func (s Spaces) registerForTwin(table *op.Table) {
	table.Gated(api.OfferSpace, s.planOffer)
	s.forTwin(table, api.AskSpace, func(_ context.Context, _ op.Call, one *space.Space) (api.SpaceHalf, error) { return one.Half(), nil })
	s.forTwin(table, api.ForgetSpace, func(_ context.Context, _ op.Call, one *space.Space) (api.None, error) {
		return api.None{}, one.Forget()
	})
	s.forTwin(table, api.WakeSpace, func(_ context.Context, _ op.Call, one *space.Space) (api.None, error) {
		err := one.Ready()
		if err == nil {
			one.Wake()
		}
		return api.None{}, err
	})
	s.forTwin(table, api.SyncSpace, func(ctx context.Context, call op.Call, one *space.Space) (api.None, error) {
		if one.Master || call.Who == "" {
			return api.None{}, api.Errorf(api.Usage, "only a space's master opens a session").Hintf("sync starts by itself")
		}
		return api.None{}, one.Sync(ctx, call.Input, call.Stdout)
	})

	// A person here may have paused it, so to resume is not the twin's by right.
	table.Gated(api.UnhaltSpace, func(ref api.SpaceRef) (op.Plan[api.None], error) {
		action := gate.Action{Needs: []api.Capability{api.CanWrite}, Summary: "resume a space that is paused or halted here"}
		one, missing := s.Manager.Find(ref)
		if missing == nil {
			action.Details = []api.Detail{{Label: "folder", Text: string(one.Root)}, {Label: "grants", Text: "whatever is there now is merged with the twin's copy"}}
		}
		return op.Plan[api.None]{Action: action, Do: func(context.Context, op.Call) (api.None, error) {
			if missing != nil {
				return api.None{}, missing
			}
			return api.None{}, one.ResumeHere()
		}}, nil
	})
}

// forTwin adds an operation that having a space entitles the twin to.
func (s Spaces) forTwin[Reply any](table *op.Table, operation api.Op[api.SpaceRef, Reply], do func(context.Context, op.Call, *space.Space) (Reply, error)) {
	table.Gated(operation, func(ref api.SpaceRef) (op.Plan[Reply], error) {
		return op.Plan[Reply]{Action: space.Use, Do: func(ctx context.Context, call op.Call) (reply Reply, err error) {
			one, err := s.Manager.Find(ref)
			if err != nil {
				return reply, err
			}
			return do(ctx, call, one)
		}}, nil
	})
}

func (s Spaces) planOffer(offer api.SpaceOffer) (op.Plan[api.SpaceHalf], error) {
	action := gate.Action{Needs: []api.Capability{api.CanRead, api.CanWrite}}
	root, underHome, refusal := s.Manager.CheckRoot(string(offer.Path))
	if refusal != nil {
		// Nobody is asked about a folder that cannot be a space.
		action.Standing = true
	} else if !underHome {
		action.Needs = append(action.Needs, api.CanPrivate)
	}
	action.Summary = "share the folder " + root + " as the space " + offer.Name
	action.AddDetail("grants", "the twin may read and change everything there from now on")
	if action.AddDetail("with", "its "+string(offer.OfferedPath)); !offer.Master && (offer.Mirror || offer.Existing == api.ReplaceExisting) {
		action.AddDetail("replaces", "files here that differ from the twin's, which go to the trash")
	}
	return op.Plan[api.SpaceHalf]{Action: action, Do: func(context.Context, op.Call) (api.SpaceHalf, error) {
		if refusal != nil {
			return api.SpaceHalf{}, refusal
		}
		return api.SpaceHalf{Path: api.Raw(root)}, s.Manager.Accept(offer, root)
	}}, nil
}
