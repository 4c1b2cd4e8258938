//go:build !darwin || !cgo

package pair

func systemKeychain() keyStore { return nil }
