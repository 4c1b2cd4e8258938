package host

import "golang.org/x/sys/unix"

type terminalFlag = uint64

const (
	getTermios         = unix.TIOCGETA
	setTermios         = unix.TIOCSETA
	flushAndSetTermios = unix.TIOCSETAF
	disabledCharacter  = 0xff
)
