// Package localapi serves the HTTP API on the daemon's Unix socket.
package localapi

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/op"
)

// farewellTime lets calls that are being stopped tell their callers why.
const farewellTime = 3 * time.Second

// Server turns local HTTP requests into calls.
type Server struct {
	Table *op.Table
	Links *client.Links

	// upgraded counts the connections that the HTTP server has let go of.
	upgraded sync.WaitGroup
}

type peerKey struct{}

// Serve runs until ctx ends, and then waits for the calls to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/call", s.call)
	routes.HandleFunc("GET /v1/ssh-socket", s.sshSocket)
	routes.HandleFunc("/v1/{op}", s.plain)
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		Fail(w, api.Errorf(api.NotFound, "nothing is served at %s", r.URL.Path).Hintf("operations are at /v1/NAME"))
	})
	server := &http.Server{
		Handler:     admit(routes),
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if peer, err := host.PeerOf(conn.(*net.UnixConn)); err == nil {
				return context.WithValue(ctx, peerKey{}, peer)
			}
			return ctx
		},
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	<-ctx.Done()
	farewell, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	if server.Shutdown(farewell) != nil {
		server.Close()
	}
	serving.Wait()
	s.upgraded.Wait()
}

// admit lets in this user's processes, and no web page that reached the socket
// through some proxy.
func admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, known := r.Context().Value(peerKey{}).(host.Peer)
		if !known || peer.UID != os.Getuid() && peer.UID != 0 || r.Header.Get("Origin") != "" || r.Header.Get("Referer") != "" {
			Fail(w, api.Errorf(api.Denied, "the API serves only programs of the daemon's user").Hintf("call it as that user, and not from a web page"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) handler(r *http.Request) api.Handler {
	return s.Table.Local(r.Context().Value(peerKey{}).(host.Peer).PID, r.URL.Query().Get("device"))
}

// call serves one call as frames, which is how ibeji's own front ends ask.
func (s *Server) call(w http.ResponseWriter, r *http.Request) {
	s.upgrade(w, r, func(conn *net.UnixConn, frames io.Reader) {
		if _, err := io.WriteString(conn, api.Switching); err == nil {
			api.Serve(r.Context(), frames, conn, s.handler(r))
		}
	})
}

// sshSocket answers with a connection to the twin's SSH server. It grants nothing:
// whatever is asked over that passes the twin's gate.
func (s *Server) sshSocket(w http.ResponseWriter, r *http.Request) {
	link, err := s.Links.To(r.URL.Query().Get("device"))
	var socket client.Socket
	if err == nil {
		socket, err = link.SSHSocket(r.Context())
	}
	if err != nil {
		Fail(w, err)
		return
	}
	defer socket.Close()
	s.upgrade(w, r, func(conn *net.UnixConn, rest io.Reader) {
		if api.PassSocket(conn, []byte(api.Switching), socket) == nil {
			// macOS can lose a descriptor that is closed while in transit.
			_, _ = io.Copy(io.Discard, rest)
		}
	})
}

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request, serve func(*net.UnixConn, io.Reader)) {
	if r.Header.Get("Upgrade") != api.Protocol {
		Fail(w, api.Errorf(api.Usage, "%s needs an upgrade to %s", r.URL.Path, api.Protocol).Hintf("for plain HTTP, POST to /v1/NAME"))
		return
	}
	s.upgraded.Add(1)
	defer s.upgraded.Done()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(r.Context(), func() { _ = conn.SetDeadline(time.Now().Add(farewellTime)) })()
	serve(conn.(*net.UnixConn), io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), conn))
}

// Fail answers with an error, and the status that goes with its code.
func Fail(w http.ResponseWriter, err error) {
	failure := api.AsError(err)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus(failure.Code))
	_ = json.NewEncoder(w).Encode(api.Failure{Error: failure})
}

func httpStatus(code api.Code) int {
	switch code {
	case api.Usage:
		return http.StatusBadRequest
	case api.Denied, api.Declined, api.Paused:
		return http.StatusForbidden
	case api.NotFound:
		return http.StatusNotFound
	case api.NotPaired, api.AlreadyPaired, api.Busy:
		return http.StatusConflict
	case api.Unreachable, api.KeyMismatch, api.VersionMismatch:
		return http.StatusBadGateway
	case api.TimedOut, api.Deadline:
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}
