//go:build !darwin || !cgo

package hints

const extraEvents = 0
