package api

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// SSHSocket returns a socket that is connected to the device's SSH server, for
// stock ssh to use. The daemon passes it over, and so stays out of the data's way.
func (c Client) SSHSocket(ctx context.Context) (*os.File, error) {
	conn, err := c.request(ctx, "ssh-socket", nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	data, rights := make([]byte, 4096), make([]byte, syscall.CmsgSpace(4))
	n, rightsSize, _, _, err := conn.ReadMsgUnix(data, rights)
	if err != nil {
		return nil, err
	}
	if err := readUpgrade(bufio.NewReader(io.MultiReader(bytes.NewReader(data[:n]), conn))); err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:rightsSize])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("the daemon passed no socket")
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptors[0]), "ssh"), nil
}

// PassSocket sends data over a Unix socket, with a copy of socket attached.
func PassSocket(over *net.UnixConn, data []byte, socket syscall.Conn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) {
		_, _, sendErr = over.WriteMsgUnix(data, syscall.UnixRights(int(fd)), nil)
	})
	return errors.Join(err, sendErr)
}
