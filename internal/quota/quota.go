// Package quota shares out what is scarce, so that no other machine can take it all.
// docs/limits.md has the figures.
package quota

import (
	"sync"

	"ibeji/internal/api"
)

// Limit is how much of something the twin, and each guest, may hold at once.
type Limit struct {
	// Of names the thing, in the plural.
	Of          string
	Twin, Guest int
}

// Ledger counts what each machine holds. It is ready to use as it is.
type Ledger struct {
	mu   sync.Mutex
	held map[account]int
}

type account struct {
	Limit
	machine string
}

// Take adds to what a machine holds, until release is called, or else refuses as busy.
func (l *Ledger) Take(limit Limit, machine string, amount int) (release func(), err error) {
	own, most := account{limit, machine}, limit.Twin
	if api.Asker(machine).Guest() != "" {
		most = limit.Guest
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[own]+amount > most {
		return nil, api.Errorf(api.Busy, "%s may have no more than %d %s at once", machine, most, limit.Of).Hintf("try again once some have ended")
	} else if l.held == nil {
		l.held = map[account]int{}
	}
	l.held[own] += amount
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.held[own] -= amount; l.held[own] == 0 {
			delete(l.held, own)
		}
	}, nil
}
