package ports

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kinds are the servers through which a connection can do as much as a command.
var kinds = []struct {
	name     string
	ports    []uint16
	programs string
}{
	{"a debugger", []uint16{2345, 4444, 5005, 5678, 5858, 9222, 9229, 9230, 9515}, "dlv gdbserver lldb-server debugserver debugpy rdbg chromedriver geckodriver chrome chromium firefox adb"},
	{"a container engine", []uint16{2375, 2376, 6443, 10250}, "dockerd podman containerd buildkitd kubelet kube-apiserver k3s-server lxd incusd"},
	{
		"a database", []uint16{1433, 1521, 2379, 3306, 5432, 5984, 6379, 7687, 8123, 9042, 9200, 11211, 26257, 27017, 33060},
		"postgres postmaster pgbouncer mysqld mariadbd redis-server valkey-server mongod mongos memcached etcd cockroach clickhouse influxd sqlservr",
	},
	{"a proxy", []uint16{1080, 3128, 8118, 9050}, "ssh autossh socat squid tinyproxy privoxy tor microsocks danted sockd mitmproxy mitmdump mitmweb kubectl cloud-sql-proxy"},
}

// debugOptions each start a debugger inside another program, on the port that follows.
const debugOptions = `(--inspect[\w-]*|jdwp|debugpy|--remote-debugging-port)\S*?( --listen)? ?\S*?\b`

// KindOf says what kind of server a port is taken for, if it is one that needs `run`.
// command is the program's arguments, apart by NULs.
func KindOf(port uint16, program, command string) string {
	for _, kind := range kinds {
		named := func(name string) bool {
			rest, ok := strings.CutPrefix(strings.ToLower(program), name)
			return ok && (rest == "" || strings.ContainsAny(rest[:1], " -:."))
		}
		if slices.Contains(kind.ports, port) || slices.ContainsFunc(strings.Fields(kind.programs), named) {
			return kind.name
		}
	}
	number := strconv.Itoa(int(port))
	if strings.Contains(command, number) && regexp.MustCompile(debugOptions+number+`\b`).MatchString(strings.ReplaceAll(command, "\x00", " ")) {
		return kinds[0].name
	}
	return ""
}
