//go:build !darwin || !cgo

package pair

import "errors"

func systemKeychain() keyStore { return nil }

func removeFromKeychain() error {
	return errors.New("this build cannot reach the Keychain; delete its item called ibeji with Keychain Access")
}
