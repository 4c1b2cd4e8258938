package pair

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// The exchange, one JSON message a step:
//
//	dialler                     listener
//	hello, commitment      →
//	                       ←    hello, nonce (or busy)
//	nonce                  →
//	verdict               ← →   verdict, as each person answers
//	saved                 ← →   saved
type message struct {
	Hello      transport.Hello   `json:"hello,omitzero"`
	Commitment [sha256.Size]byte `json:"commitment,omitzero"`
	Nonce      nonce             `json:"nonce,omitzero"`
	Busy       bool              `json:"busy,omitempty"`
	Match      bool              `json:"match,omitempty"`
	Saved      bool              `json:"saved,omitempty"`
}

const (
	// maxExchange bounds all that a stranger may send.
	maxExchange = 16 << 10
	// stepTime bounds a step that waits for no person.
	stepTime = 10 * time.Second
)

// errNotBegun means that nobody could have learned the digits, so the attempt
// is not held against the window.
var errNotBegun = errors.New("the other machine is not ready to pair")

// exchange is one attempt, over one pairing channel.
type exchange struct {
	conn    *transport.Conn
	channel ssh.Channel
	in      *json.Decoder
	// opening is the other end's first message.
	opening message
}

func newExchange(conn *transport.Conn, channel ssh.Channel, requests <-chan *ssh.Request) *exchange {
	go ssh.DiscardRequests(requests)
	return &exchange{conn: conn, channel: channel, in: json.NewDecoder(io.LimitReader(channel, maxExchange))}
}

func (e *exchange) send(m message) error { return json.NewEncoder(e.channel).Encode(m) }

func (e *exchange) receive() (m message, err error) {
	err = e.in.Decode(&m)
	return m, err
}

// receiveSoon gives up on an end that stalls.
func (e *exchange) receiveSoon() (message, error) {
	stalled := time.AfterFunc(stepTime, func() { e.conn.Close() })
	defer stalled.Stop()
	return e.receive()
}

// agree plays this end's part up to the digits.
func (e *exchange) agree(own ssh.PublicKey, hello transport.Hello) (string, error) {
	us, them := party{key: own}, party{key: e.conn.PeerKey}
	rand.Read(us.nonce[:])
	if e.conn.Dialled {
		err := e.send(message{Hello: hello, Commitment: commitment(us.nonce)})
		if err == nil {
			e.opening, err = e.receiveSoon()
		}
		if err != nil || e.opening.Busy {
			return "", errNotBegun
		}
		if err := e.check(hello); err != nil {
			return "", err
		}
		them.nonce = e.opening.Nonce
		return digits(e.conn.SessionID(), us, them), e.send(message{Nonce: us.nonce})
	}

	if err := errors.Join(e.send(message{Hello: hello, Nonce: us.nonce}), e.check(hello)); err != nil {
		return "", err
	}
	revealed, err := e.receiveSoon()
	if err != nil {
		return "", err
	}
	if them.nonce = revealed.Nonce; commitment(them.nonce) != e.opening.Commitment {
		return "", errors.New("it broke its commitment")
	}
	return digits(e.conn.SessionID(), them, us), nil
}

func (e *exchange) check(own transport.Hello) error {
	if !api.IsName(e.opening.Hello.Name) {
		return errors.New("its name is not valid")
	}
	return own.WorksWith(e.opening.Hello)
}
