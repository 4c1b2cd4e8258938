package api

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Asker is a machine ("laptop"), an agent that it vouches for ("claude@laptop"), or a phone ("phone:ipad").
type Asker string

// AgentVariable is set in a coding agent's environment, to its name.
const AgentVariable = "IBEJI_AGENT"

// NewAsker names an agent on a machine or, with no agent, the machine.
func NewAsker(agent, machine string) Asker {
	if agent == "" {
		return Asker(machine)
	}
	return Asker(agent + "@" + machine)
}

// Split returns the agent, if there is one, and the machine.
func (a Asker) Split() (agent, machine string) {
	if agent, machine, ok := strings.Cut(string(a), "@"); ok {
		return agent, machine
	}
	return "", string(a)
}

// IsName reports whether s can name a machine, an agent or a client. Names reach
// prompts and ssh's configuration, so none can pass for a domain or a pattern.
func IsName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return s != "" && len(s) <= 63 && s[0] != '-' && strings.Trim(s, allowed) == ""
}

// FreeName returns the name wanted, with a number if it is taken.
func FreeName(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(wanted[:min(len(wanted), 58)], "-", n)
	}
	return name
}

const idLetters, idLength = "abcdefghijklmnopqrstuvwxyz234567", 6

// NewID returns an identifier that is short enough to type. It is random, so
// one left over from an earlier daemon names nothing in this one.
func NewID() string {
	id := make([]byte, idLength)
	for i := range id {
		// This generator is unpredictable too, and unlike crypto/rand costs nothing to start.
		id[i] = idLetters[rand.IntN(len(idLetters))]
	}
	return string(id)
}

// IsJobID reports whether s is what NewID gives.
func IsJobID(s string) bool {
	return len(s) == idLength && strings.Trim(s, idLetters) == ""
}
