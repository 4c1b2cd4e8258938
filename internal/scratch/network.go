package scratch

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"ibeji/internal/api"
)

// Device is the name that the cable's end has in each namespace.
const Device = "eth0"

// Network is two Linux network namespaces and a cable between them. It has no
// route out, and changes nothing in the machine's own network. It needs root.
type Network struct {
	Ends [2]End
}

// End is one namespace.
type End struct {
	Namespace, Address string
}

// Enter is what to put before a command to run it at this end.
func (e End) Enter() []string { return []string{"ip", "netns", "exec", e.Namespace} }

// IP runs the ip command at this end.
func (e End) IP(args string) error { return ip("-n " + e.Namespace + " " + args) }

// NewNetwork makes a network. Close it even after an error.
func NewNetwork() (*Network, error) {
	name := "ibeji-" + api.NewID()
	n := &Network{Ends: [2]End{{name + "-a", "10.77.0.1"}, {name + "-b", "10.77.0.2"}}}
	a, b := n.Ends[0], n.Ends[1]
	if err := errors.Join(ip("netns add "+a.Namespace), ip("netns add "+b.Namespace)); err != nil {
		return n, err
	}
	err := a.IP(fmt.Sprintf("link add %s type veth peer name %[1]s netns %s", Device, b.Namespace))
	for _, end := range n.Ends {
		err = errors.Join(err, end.IP("addr add "+end.Address+"/24 dev "+Device), end.IP("link set lo up"), end.IP("link set "+Device+" up"))
	}
	return n, err
}

// Close removes the namespaces.
func (n *Network) Close() {
	for _, end := range n.Ends {
		_ = ip("netns delete " + end.Namespace)
	}
}

func ip(args string) error {
	if output, err := exec.Command("ip", strings.Fields(args)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", args, err, output)
	}
	return nil
}
