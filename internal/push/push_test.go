package push

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"

	"ibeji/internal/api"
	"ibeji/internal/state"
)

func TestEverySchemeHasASender(t *testing.T) {
	for _, scheme := range state.PushSchemes {
		if serviceFor(scheme) == nil && scheme != mailScheme {
			t.Errorf("nothing sends to %s", scheme)
		}
	}
}

func TestMail(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	heard := make(chan string, 1)
	go func() {
		var all []string
		defer func() { heard <- strings.Join(all, "\n") }()
		raw, _ := listener.Accept()
		conn := textproto.NewConn(raw)
		defer conn.Close()
		for _, reply := range []string{"220 ready", "250-hello\r\n250 AUTH PLAIN", "235 ok", "250 ok", "250 ok", "250 ok"} {
			_ = conn.PrintfLine("%s", reply)
			line, _ := conn.ReadLine()
			all = append(all, line)
		}
		_ = conn.PrintfLine("354 go on")
		body, _ := conn.ReadDotLines()
		all = append(all, body...)
		_ = conn.PrintfLine("250 ok")
	}()
	var address state.PushURL
	_ = address.UnmarshalText([]byte("smtp://me:word@" + listener.Addr().String() + "/?from=a@example.test&toAddresses=b@example.test,c+ibeji@example.test"))
	pusher := Pusher{Machine: "desktop", URLs: []state.PushURL{address}, Link: func() string { return "https://10.0.0.2:7750/" }}
	if err := pusher.Test(t.Context()); err != nil {
		t.Fatal(err)
	}
	got := <-heard
	for _, want := range []string{"AUTH PLAIN", "RCPT TO:<c+ibeji@example.test>", "Subject: ibeji on desktop: notifications work", "\nhttps://10.0.0.2:7750/"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
	listener.Close()
	if err := pusher.Test(t.Context()); err == nil || strings.Contains(err.Error(), "word") {
		t.Errorf("with no server it gave %v", err)
	}
}

func TestABrokenURLCausesNoRepeatsAtAnother(t *testing.T) {
	var heard atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		heard.Add(1)
		_, _ = w.Write([]byte("{}"))
	}))
	defer server.Close()
	pusher := Pusher{Machine: "desktop", URLs: make([]state.PushURL, 2), Link: func() string { return "" }}
	for i, spelled := range []string{"smtp://127.0.0.1/", "ntfy://" + server.Listener.Addr().String() + "/topic?scheme=http"} {
		if err := pusher.URLs[i].UnmarshalText([]byte(spelled)); err != nil {
			t.Fatal(err)
		}
	}
	queue := make(chan due, 3)
	for range cap(queue) {
		queue <- due{Kind: api.JobEnded, Job: &api.Job{ID: "one", Exit: &api.Exit{}}}
	}
	close(queue)
	if pusher.sendEach(t.Context(), queue); heard.Load() != 1 {
		t.Errorf("the same message came %d times", heard.Load())
	}
}
