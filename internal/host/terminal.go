package host

import (
	"golang.org/x/sys/unix"

	"ibeji/internal/api"
)

// The terminal modes of RFC 4254 section 8 and RFC 8160 that both systems have,
// by opcode. A pseudo-terminal has no use for line speed or parity.
var (
	controlCharacters = map[uint8]int{
		1: unix.VINTR, 2: unix.VQUIT, 3: unix.VERASE, 4: unix.VKILL, 5: unix.VEOF, 6: unix.VEOL, 7: unix.VEOL2,
		8: unix.VSTART, 9: unix.VSTOP, 10: unix.VSUSP, 12: unix.VREPRINT, 13: unix.VWERASE, 14: unix.VLNEXT, 18: unix.VDISCARD,
	}
	inputFlags = map[uint8]terminalFlag{
		30: unix.IGNPAR, 31: unix.PARMRK, 32: unix.INPCK, 33: unix.ISTRIP, 34: unix.INLCR, 35: unix.IGNCR,
		36: unix.ICRNL, 38: unix.IXON, 39: unix.IXANY, 40: unix.IXOFF, 41: unix.IMAXBEL, 42: unix.IUTF8,
	}
	localFlags = map[uint8]terminalFlag{
		50: unix.ISIG, 51: unix.ICANON, 53: unix.ECHO, 54: unix.ECHOE, 55: unix.ECHOK, 56: unix.ECHONL,
		57: unix.NOFLSH, 58: unix.TOSTOP, 59: unix.IEXTEN, 60: unix.ECHOCTL, 61: unix.ECHOKE, 62: unix.PENDIN,
	}
	outputFlags = map[uint8]terminalFlag{
		70: unix.OPOST, 72: unix.ONLCR, 73: unix.OCRNL, 74: unix.ONOCR, 75: unix.ONLRET,
	}
)

// unsetCharacter is how SSH spells a control character that is turned off.
const unsetCharacter = 255

func eachFlag(settings *unix.Termios, visit func(opcode uint8, field *terminalFlag, flag terminalFlag)) {
	fields := map[*terminalFlag]map[uint8]terminalFlag{&settings.Iflag: inputFlags, &settings.Lflag: localFlags, &settings.Oflag: outputFlags}
	for field, flags := range fields {
		for opcode, flag := range flags {
			visit(opcode, field, flag)
		}
	}
}

// TerminalModes returns a terminal's modes, or nil if fd is no terminal.
func TerminalModes(fd int) map[uint8]uint32 {
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil
	}
	modes := map[uint8]uint32{}
	for opcode, index := range controlCharacters {
		modes[opcode] = uint32(settings.Cc[index])
		if settings.Cc[index] == disabledCharacter {
			modes[opcode] = unsetCharacter
		}
	}
	eachFlag(settings, func(opcode uint8, field *terminalFlag, flag terminalFlag) {
		modes[opcode] = 0
		if *field&flag != 0 {
			modes[opcode] = 1
		}
	})
	return modes
}

// SetTerminalModes applies the modes that it knows, and leaves the rest alone.
func SetTerminalModes(fd int, modes map[uint8]uint32) error {
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	for opcode, index := range controlCharacters {
		if value, ok := modes[opcode]; value == unsetCharacter {
			settings.Cc[index] = disabledCharacter
		} else if ok {
			settings.Cc[index] = uint8(value)
		}
	}
	eachFlag(settings, func(opcode uint8, field *terminalFlag, flag terminalFlag) {
		if value, ok := modes[opcode]; value != 0 {
			*field |= flag
		} else if ok {
			*field &^= flag
		}
	})
	return unix.IoctlSetTermios(fd, setTermios, settings)
}

// TerminalSize returns a terminal's size, if fd is a terminal that has one.
func TerminalSize(fd int) (api.Size, bool) {
	size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
	if err != nil || size.Col == 0 {
		return api.Size{}, false
	}
	return api.Size{Columns: size.Col, Rows: size.Row, Width: size.Xpixel, Height: size.Ypixel}, true
}

// SetTerminalSize resizes a terminal, which signals its foreground group.
func SetTerminalSize(fd int, size api.Size) error {
	return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: size.Columns, Row: size.Rows, Xpixel: size.Width, Ypixel: size.Height})
}

// InBackground reports whether reading the terminal fd would stop this process.
func InBackground(fd int) bool {
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && int(int32(foreground)) != unix.Getpgrp()
}

// DiscardTyped drops what has been typed at the terminal fd and not yet read.
func DiscardTyped(fd int) {
	if settings, err := unix.IoctlGetTermios(fd, getTermios); err == nil {
		_ = unix.IoctlSetTermios(fd, flushAndSetTermios, settings)
	}
}

// HasInput reports whether a pipe or a file has bytes to read, now or in a moment. It takes none.
func HasInput(fd int) bool {
	const momentMS = 20
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, momentMS)
	waiting, err := unix.IoctlGetInt(fd, countInput)
	return err == nil && int32(waiting) > 0
}
