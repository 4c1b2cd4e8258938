package stockssh

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"ibeji/internal/transport"
)

var errFixed = errors.New("this agent holds ibeji's key and no other")

// ServeAgent signs for stock ssh until ctx ends, so that the key stays where it is kept.
func ServeAgent(ctx context.Context, listener net.Listener, identity ssh.Signer) {
	var clients sync.WaitGroup
	defer clients.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	transport.Accept(listener, func(conn net.Conn) {
		clients.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			_ = agent.ServeAgent(oneKey{identity}, conn)
		})
	})
}

type oneKey struct{ identity ssh.Signer }

func (a oneKey) List() ([]*agent.Key, error) {
	key := a.identity.PublicKey()
	return []*agent.Key{{Format: key.Type(), Blob: key.Marshal(), Comment: "ibeji"}}, nil
}

func (a oneKey) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	if !transport.SameKey(key, a.identity.PublicKey()) {
		return nil, errFixed
	}
	return a.identity.Sign(rand.Reader, data)
}

func (oneKey) Add(agent.AddedKey) error       { return errFixed }
func (oneKey) Remove(ssh.PublicKey) error     { return errFixed }
func (oneKey) RemoveAll() error               { return errFixed }
func (oneKey) Lock([]byte) error              { return errFixed }
func (oneKey) Unlock([]byte) error            { return errFixed }
func (oneKey) Signers() ([]ssh.Signer, error) { return nil, errFixed }
