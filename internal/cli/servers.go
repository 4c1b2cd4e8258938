package cli

import (
	"context"
	"fmt"
	"sync"

	"ibeji/internal/api"
)

// jobServers tunnels the servers that a job starts, for as long as it runs.
type jobServers struct {
	ctx     context.Context
	end     context.CancelFunc
	client  api.Client
	console *console
	holding sync.WaitGroup
}

func newJobServers(ctx context.Context, client api.Client, console *console) *jobServers {
	client.Timeout, client.Notice = 0, console.remark
	s := &jobServers{client: client, console: console}
	s.ctx, s.end = context.WithCancel(ctx)
	return s
}

func (s *jobServers) tunnel(port uint16) {
	s.holding.Go(func() {
		_, err := api.HoldTunnel.Stream(s.ctx, s.client, api.TunnelRequest{Device: s.client.Device, Port: port}, api.Streams{Event: api.OnEvent(func(tunnel api.Tunnel) error {
			s.console.remark(tunnel.Describe())
			return nil
		})})
		if err != nil && s.ctx.Err() == nil {
			s.console.remark(fmt.Sprintf("port %d is not tunnelled: %v", port, err))
		}
	})
}

func (s *jobServers) close() {
	s.end()
	s.holding.Wait()
}
