package cockpit

import (
	"context"
	"crypto/tls"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/localapi"
	"ibeji/internal/lockout"
	"ibeji/internal/quota"
)

// `make` puts the bundle of ./web beside the files that are written by hand.
//
//go:embed static
var static embed.FS

func hasFrontEnd() bool {
	_, err := fs.Stat(static, "static/app.js")
	return err == nil
}

const (
	// The terminal sets styles as it draws. Scripts, and so the danger, get no such leave.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; manifest-src 'self'; connect-src 'self' wss://%s; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	cookieTime = 400 * day
	// A stranger has this long, and this many bytes, to offer a token.
	maxGreeting  = 1 << 10
	greetingTime = 10 * time.Second
)

// server is the cockpit from one turning on to the next.
type server struct {
	*Cockpit
	authority *authority
	// lobby has each connection while it is not serving a phone or a link.
	lobby quota.Lobby
}

// connKey finds a request's connection in its context.
type connKey struct{}

func (s *server) serve(ctx context.Context, listener net.Listener) {
	files, _ := fs.Sub(static, "static")
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.HandleFunc("GET /ibeji.crt", download("application/x-x509-ca-cert", string(s.authority.own.Raw)))
	routes.HandleFunc("GET /ibeji.mobileconfig", download("application/x-apple-aspen-config", s.authority.profile()))
	routes.HandleFunc("POST /v1/enrol", s.enrolPhone)
	routes.HandleFunc("POST /v1/session", s.asPhone(s.session))
	routes.HandleFunc("POST /v1/{op}", s.asPhone(s.plain))
	routes.HandleFunc("GET /v1/call", s.asPhone(s.call))
	routes.HandleFunc("GET /v1/watch", s.watch)
	web := &http.Server{
		Handler: s.checkSource(routes), ReadHeaderTimeout: greetingTime, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: s.receive,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		// Each phone that has yet to trust the certificate would fill the log.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo),
	}
	defer context.AfterFunc(ctx, func() { web.Close() })()
	everywhere := func() []netip.AddrPort { return lan.Addresses(lan.AddrPort(listener.Addr())) }
	_ = web.Serve(tls.NewListener(listener, &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return s.authority.leaf(lan.AddrPort(hello.Conn.LocalAddr()).Addr(), everywhere, time.Now())
	}}))
	web.Close()
}

// receive drops a connection from beyond the local networks before a byte is read.
func (s *server) receive(conn net.Conn, state http.ConnState) {
	switch {
	case state == http.StateNew && !lan.IsLocal(lan.AddrPort(conn.RemoteAddr()).Addr()):
		conn.Close()
	case state == http.StateNew, state == http.StateIdle:
		s.lobby.Enter(conn)
	case state == http.StateClosed:
		s.lobby.Leave(conn)
	}
}

func (s *server) leaveLobby(r *http.Request) { s.lobby.Leave(r.Context().Value(connKey{}).(net.Conn)) }

// checkSource turns away other sites' pages, and names that someone has merely pointed at this address.
func (s *server) checkSource(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local := lan.AddrPort(r.Context().Value(http.LocalAddrContextKey).(net.Addr))
		name, port, _ := net.SplitHostPort(strings.ToLower(r.Host))
		ours := (name == local.Addr().WithZone("").String() || slices.Contains(s.authority.own.PermittedDNSDomains, name)) && port == fmt.Sprint(local.Port())
		if !ours || strings.HasPrefix(r.URL.Path, "/v1/") && r.Header.Get("Origin") != "https://"+r.Host {
			localapi.Fail(w, api.Errorf(api.Denied, "the cockpit answers only its own pages").Hintf("open the address that `ibeji phone` shows"))
			return
		}
		w.Header().Set("Content-Security-Policy", fmt.Sprintf(contentPolicy, r.Host))
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func download(kind, content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		_, _ = io.WriteString(w, content)
	}
}

// guess is a try at a token that someone was given, of which an address gets only a few.
func (s *server) guess(r *http.Request, try func() error) error {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	if s.guesses.Locked(from.Addr(), time.Now()) {
		return api.Errorf(api.Denied, "too many wrong links have come from this address").Hintf("wait %.0f minutes", lockout.Span.Minutes())
	}
	err := try()
	if errors.Is(err, errUnknown) || errors.Is(err, errLinkOver) {
		s.guesses.Fail(from.Addr(), time.Now())
	}
	return err
}

// cookieName has the port, which browsers do not keep cookies apart by.
func cookieName(r *http.Request) string {
	return "__Host-ibeji-" + r.Host[strings.LastIndex(r.Host, ":")+1:]
}

func setCookie(w http.ResponseWriter, r *http.Request, token string) {
	http.SetCookie(w, &http.Cookie{Name: cookieName(r), Value: token, Path: "/", MaxAge: int(cookieTime.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode})
}

func (s *server) enrolPhone(w http.ResponseWriter, r *http.Request) {
	var request struct{ Token string }
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(greetingTime))
	_ = json.NewDecoder(io.LimitReader(r.Body, maxGreeting)).Decode(&request)
	var token string
	if err := s.guess(r, func() (err error) {
		token, err = s.enrol(request.Token, r.UserAgent())
		return err
	}); err != nil {
		localapi.Fail(w, err)
		return
	}
	setCookie(w, r, token)
	_, _ = io.WriteString(w, "{}")
}

func (s *server) asPhone(next func(http.ResponseWriter, *http.Request, api.Asker)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		cookie, err := r.Cookie(cookieName(r))
		if err != nil {
			cookie = &http.Cookie{}
		}
		ctx, phone, leave, err := s.admit(r.Context(), cookie.Value, false)
		if err != nil {
			localapi.Fail(w, err)
			return
		}
		defer leave()
		s.leaveLobby(r)
		// Its time starts again with each use.
		setCookie(w, r, cookie.Value)
		next(w, r.WithContext(ctx), api.Asker(phone.ID))
	}
}

// session gives the time too, since a countdown cannot go by the phone's clock.
func (s *server) session(w http.ResponseWriter, _ *http.Request, phone api.Asker) {
	_ = json.NewEncoder(w).Encode(map[string]any{"phone": phone, "machine": s.Table.Machine, "now": time.Now()})
}

// plain carries all but terminals. Past a certificate warning, iOS allows this and no WebSocket.
func (s *server) plain(w http.ResponseWriter, r *http.Request, phone api.Asker) {
	localapi.ServePlain(w, r, s.Table, s.Table.Phone(phone, r.URL.Query().Get("device")))
}
