package ports

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

const lsofTime = 10 * time.Second

// sockets has only this user's, which is all that lsof sees without root.
func (*Lister) sockets(ctx context.Context) ([]socket, error) {
	ctx, cancel := context.WithTimeout(ctx, lsofTime)
	defer cancel()
	output, err := exec.CommandContext(ctx, "/usr/sbin/lsof", "-nP", "+c0", "-iTCP", "-sTCP:LISTEN", "-Fpctn").Output()
	// It exits 1 when it finds nothing, or could not look at everything.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		err = nil
	}
	return parseLsof(string(output)), err
}
