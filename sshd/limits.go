package sshd

import (
	"ibeji/internal/api"
	"ibeji/internal/quota"
)

// maxChannels is for one connection, so that tunnels leave room for commands. Each can buffer 4 MiB.
const maxChannels = 1024

const smallRequest = 64 << 10

// These are for one machine, over all its connections.
var (
	connections   = quota.Limit{Of: "connections", Twin: 1024, Guest: 32}
	channels      = quota.Limit{Of: "channels", Twin: 4 * maxChannels, Guest: 128}
	largeRequests = quota.Limit{Of: "KiB of large requests", Twin: 128 << 10, Guest: api.MaxMessage >> 10}
)

// takeChannel is for a connection that has some open already.
func (s *Server) takeChannel(machine string, open int64) (release func(), err error) {
	if open >= maxChannels {
		return nil, api.Errorf(api.Busy, "a connection may have no more than %d channels at once", maxChannels)
	}
	return s.held.Take(channels, machine, 1)
}

// takeRequest counts only a large one, so that those keep no ordinary one out.
func (s *Server) takeRequest(machine string, size int) (release func(), err error) {
	if size <= smallRequest {
		return func() {}, nil
	}
	return s.held.Take(largeRequests, machine, size>>10)
}
