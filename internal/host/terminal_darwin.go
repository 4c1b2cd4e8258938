package host

import "golang.org/x/sys/unix"

type terminalFlag = uint64

const (
	getTermios         = unix.TIOCGETA
	setTermios         = unix.TIOCSETA
	flushAndSetTermios = unix.TIOCSETAF
	countInput         = 0x4004667f // FIONREAD
	disabledCharacter  = 0xff
)
