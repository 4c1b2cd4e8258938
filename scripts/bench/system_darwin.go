package main

import (
	"errors"
	"os"

	"ibeji/internal/scratch"
)

// The benchmark needs Linux. These only let the module build as a whole.

func dropCache(int) error { return errors.ErrUnsupported }

func inside[Made any](scratch.End, func() (Made, error)) (made Made, err error) {
	return made, errors.ErrUnsupported
}

func openTUN(string) (*os.File, error) { return nil, errors.ErrUnsupported }
