package ports

import (
	"reflect"
	"testing"

	"ibeji/internal/api"
)

func TestLsofOutput(t *testing.T) {
	output := "p412\ncnode\nf23\ntIPv6\nn[::1]:5173\np88\ncControl Center\nf9\ntIPv4\nn*:7000\nf10\ntIPv6\nn*:7000\nf11\ntIPv6\nn[fe80:1::1]:7000\nf12\nnno address\n\n"
	want := []api.Listener{
		{Port: 5173, Addresses: []string{"::1"}, Program: "node", PID: 412},
		{Port: 7000, Addresses: []string{"0.0.0.0", "::", "fe80:1::1"}, Program: "Control Center", PID: 88},
	}
	if got := merge(parseLsof(output)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestKindOf(t *testing.T) {
	for _, each := range []struct {
		port                   uint16
		program, command, kind string
	}{
		{3000, "node", "node\x00server.js\x00--port\x003000", ""},
		{3000, "node", "node\x00--inspect=9300\x00server.js\x00--port\x003000", ""},
		{3000, "node", "node\x00--inspect=13000", ""},
		{8080, "docker-proxy", "", ""},
		{8080, "tornado", "", ""},
		{22, "sshd", "", ""},
		{9229, "", "", "a debugger"},
		{9300, "node", "node\x00--inspect-brk=127.0.0.1:9300\x00server.js", "a debugger"},
		{8000, "java", "java\x00-agentlib:jdwp=transport=dt_socket,server=y,address=*:8000", "a debugger"},
		{7000, "python3", "python3\x00-m\x00debugpy\x00--listen\x00localhost:7000", "a debugger"},
		{15432, "postgres", "", "a database"},
		{9001, "clickhouse-serv", "", "a database"},
		{2375, "", "", "a container engine"},
		{8080, "ssh", "", "a proxy"},
	} {
		if got := KindOf(each.port, each.program, each.command); got != each.kind {
			t.Errorf("%+v is %q", each, got)
		}
	}
}

func TestLoopback(t *testing.T) {
	for _, host := range []string{"", "LocalHost", "app.localhost", "127.0.0.1", "127.8.8.8", "::1", "[::1]", "0.0.0.0", "::ffff:127.0.0.1"} {
		if addresses := Loopback(host); len(addresses) == 0 || !addresses[0].IsLoopback() {
			t.Errorf("%q gave %v", host, addresses)
		}
	}
	for _, host := range []string{"example.com", "localhost.example.com", "192.0.2.1", "127.0.0.1.example.com", "2130706433", "fe80::1"} {
		if addresses := Loopback(host); addresses != nil {
			t.Errorf("%q gave %v", host, addresses)
		}
	}
}
