package api

// PairRequest opens the pairing window. The call's events are PairEvents, and
// each one that carries digits is answered with a PairAnswer control.
type PairRequest struct {
	// Target is a name or HOST[:PORT]. Empty means whoever else is pairing.
	Target string `json:"target,omitempty"`
	Mode   Mode   `json:"mode,omitempty"`
	// Nearby asks for events that list the machines which are pairing.
	Nearby bool `json:"nearby,omitempty"`
}

// Describe implements Describer.
func (r PairRequest) Describe() string { return r.Target }

// PairEvent asks the person to compare digits or, with none, drops the question. One with Nearby says nothing else.
type PairEvent struct {
	Nearby  *[]Nearby `json:"nearby,omitempty"`
	Name    string    `json:"name"`
	Address string    `json:"address"`
	Digits  string    `json:"digits,omitempty"`
}

// Nearby is a machine that says it is pairing. Nothing of that is proved.
type Nearby struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// PairAnswer repeats the digits, so that it cannot answer a later attempt.
type PairAnswer struct {
	Digits string `json:"digits"`
	Match  bool   `json:"match"`
}

// Paired ends a pairing.
type Paired struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Moved is set when the twin was known and only its address is new.
	Moved bool `json:"moved,omitempty"`
}

// Describe implements Describer.
func (p Paired) Describe() string { return p.Name + " at " + p.Address }

// Unpaired names the former twin, and says whether it heard of the parting.
type Unpaired struct {
	Name string `json:"name"`
	Told bool   `json:"told"`
}

// Describe implements Describer.
func (u Unpaired) Describe() string { return u.Name }
