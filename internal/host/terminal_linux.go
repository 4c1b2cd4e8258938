package host

import "golang.org/x/sys/unix"

type terminalFlag = uint32

const (
	getTermios         = unix.TCGETS
	setTermios         = unix.TCSETS
	flushAndSetTermios = unix.TCSETSF
	countInput         = unix.TIOCINQ
	disabledCharacter  = 0
)
