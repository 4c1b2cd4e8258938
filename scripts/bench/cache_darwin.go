package main

import "errors"

// The benchmark needs Linux's namespaces, and only has to compile here.
func dropCache(int) error { return errors.ErrUnsupported }
