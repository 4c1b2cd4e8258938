package cockpit

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"ibeji/internal/api"
)

const (
	// shareVia names links in the trace.
	shareVia = "link"
	// A phone that has gone to sleep is dropped after two of these.
	pingEvery = 15 * time.Second
	// farewellTime lets a call that is being ended say why.
	farewellTime = time.Second
)

// call serves one call as frames, as the local API does.
func (s *server) call(w http.ResponseWriter, r *http.Request, phone api.Asker) {
	serveFrames(w, r, nil, s.Table.Phone(phone, r.URL.Query().Get("device")))
}

// watch serves a link. Of what the viewer sends, only its token is ever read.
func (s *server) watch(w http.ResponseWriter, r *http.Request) {
	defer s.leaveLobby(r)
	serveFrames(w, r, fitsAToken, func(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
		var token string
		var link api.Visitor
		var leave func()
		_ = json.Unmarshal(header.Request, &token)
		if err := s.guess(r, func() (err error) {
			ctx, link, leave, err = s.admit(ctx, token, true)
			return err
		}); err != nil {
			return nil, err
		}
		defer leave()
		s.leaveLobby(r)
		streams.Input, streams.Controls = strings.NewReader(""), api.NewMailbox()
		request := api.AttachRequest{Job: link.Job, Watch: true}
		return s.Table.Local(0, link.Device)(ctx, api.Attach.Header(shareVia, "", request), streams)
	})
}

func fitsAToken(size int) error {
	if size > maxGreeting {
		return errLinkOver
	}
	return nil
}

func serveFrames(w http.ResponseWriter, r *http.Request, makeRoom func(size int) error, handle api.Handler) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	var pinging sync.WaitGroup
	defer pinging.Wait()
	open, hangUp := context.WithCancel(context.WithoutCancel(r.Context()))
	defer hangUp()
	defer socket.CloseNow() //nolint:errcheck // It may be closed already.
	pinging.Go(func() { keepAlive(open, socket) })
	// A viewer that has stopped reading would otherwise hold up its call's end.
	cutOff := func() { time.AfterFunc(farewellTime, hangUp) }
	defer context.AfterFunc(r.Context(), cutOff)()
	silent := time.AfterFunc(greetingTime, hangUp)
	conn := websocket.NetConn(open, socket, websocket.MessageBinary)
	api.ServeWithin(r.Context(), conn, conn, makeRoom, func(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
		silent.Stop()
		return handle(ctx, header, streams)
	})
}

func keepAlive(ctx context.Context, socket *websocket.Conn) {
	for api.Sleep(ctx, pingEvery) {
		waiting, cancel := context.WithTimeout(ctx, pingEvery)
		err := socket.Ping(waiting)
		if cancel(); err != nil {
			_ = socket.CloseNow()
			return
		}
	}
}
