package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"ibeji/internal/api"
)

// inCockpit is a phone at the laptop's end of the cable, which asks what the page would.
func inCockpit(ctx context.Context, l *lab, command string) (io.ReadWriter, error) {
	job, err := l.desktop.Command(ctx, "ibeji", "run", "desktop", "--detach", "-t", "--", command).Output()
	if err != nil {
		return nil, fmt.Errorf("starting a job: %w", err)
	}
	socket, err := l.connectPhone(ctx)
	if err != nil {
		return nil, err
	}
	request := api.AttachRequest{Job: strings.TrimSpace(string(job)), Size: &api.Size{Columns: columns, Rows: lines}}
	header, _ := api.Attach.Header("", "", request).Frame()
	_, err = socket.Write(header)
	person, phone := net.Pipe()
	var attached sync.WaitGroup
	attached.Go(func() {
		_, _ = api.Converse(ctx, socket, api.Streams{Input: phone, Stdout: phone})
		phone.Close()
	})
	l.afterwards(func() {
		person.Close()
		socket.Close()
		attached.Wait()
	})
	return person, err
}

func (l *lab) connectPhone(ctx context.Context) (net.Conn, error) {
	invitation, err := api.InvitePhone.Call(ctx, l.desktop.Client(), api.None{})
	if err != nil {
		return nil, err
	}
	origin, fragment, _ := strings.Cut(invitation.URL, "/#")
	_, token, _ := strings.Cut(fragment, "=")
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, Transport: &http.Transport{
		// Nobody else is on the cable.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return inside(l.network.Ends[0], func() (net.Conn, error) { return net.Dial(network, address) })
		},
	}}
	enrol, err := http.NewRequestWithContext(ctx, http.MethodPost, origin+"/v1/enrol", strings.NewReader(fmt.Sprintf(`{"token":%q}`, token)))
	if err != nil {
		return nil, err
	}
	enrol.Header.Set("Origin", origin)
	enrolled, err := browser.Do(enrol)
	if err != nil {
		return nil, err
	}
	socket, _, err := websocket.Dial(ctx, origin+"/v1/call?device=desktop", &websocket.DialOptions{HTTPClient: browser, HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // The library closes it.
	if err = errors.Join(err, enrolled.Body.Close()); err != nil {
		return nil, err
	}
	return websocket.NetConn(ctx, socket, websocket.MessageBinary), nil
}
