package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"ibeji/internal/api"
)

// overHTTP makes the row for an operation of the plain API that has to answer as a command does.
func overHTTP(what input, op, request, command string, normal func(string) string) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		_, err := l.plant(ctx, l.desktop, what)
		theirs, peer, want, peerErr := l.peerAnswers(ctx, command, normal)
		if err = errors.Join(err, peerErr); err != nil {
			return result{}, err
		}
		client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", l.laptop.Dir().APISocket())
		}}}
		defer client.CloseIdleConnections()
		return l.compare(100, func() (time.Duration, error) {
			began := time.Now()
			response, err := client.Post("http://ibeji/v1/"+op, "application/json", strings.NewReader(request))
			if err != nil {
				return 0, err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			return time.Since(began), errors.Join(err, same(normal(asPrinted(body)), normal(want)))
		}, peer, theirs)
	}
}

// asPrinted turns a stream's output, listings and errors into text.
func asPrinted(stream []byte) string {
	var printed strings.Builder
	for encoded := range bytes.Lines(stream) {
		var line struct {
			Stdout       api.Raw
			Event, Error json.RawMessage
		}
		var files []api.FileInfo
		_ = json.Unmarshal(encoded, &line)
		_ = json.Unmarshal(line.Event, &files)
		printed.WriteString(string(line.Stdout) + string(line.Error))
		for _, file := range files {
			fmt.Fprintln(&printed, file.Mode, file.Size, file.Name)
		}
	}
	return printed.String()
}
