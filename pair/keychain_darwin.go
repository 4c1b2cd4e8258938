//go:build cgo

package pair

import (
	"errors"
	"os"
	"time"

	"github.com/keybase/go-keychain"
)

const (
	keychainService = "ibeji"
	keychainAccount = "identity"
	// keychainPatience leaves time to type a password into the system's dialog.
	keychainPatience = time.Minute
)

type loginKeychain struct{}

func systemKeychain() keyStore { return loginKeychain{} }

func (loginKeychain) String() string { return "the Keychain" }

func (loginKeychain) load() ([]byte, error) {
	return patiently(func() ([]byte, error) {
		key, err := keychain.GetGenericPassword(keychainService, keychainAccount, "", "")
		if key == nil && err == nil {
			return nil, os.ErrNotExist
		}
		return key, err
	})
}

func (loginKeychain) save(key []byte) error {
	_, err := patiently(func() ([]byte, error) {
		item := keychain.NewGenericPassword(keychainService, keychainAccount, "ibeji identity", key, "")
		item.SetSynchronizable(keychain.SynchronizableNo)
		return nil, keychain.AddItem(item)
	})
	return err
}

func removeFromKeychain() error {
	_, err := patiently(func() ([]byte, error) {
		return nil, keychain.DeleteGenericPasswordItem(keychainService, keychainAccount)
	})
	if errors.Is(err, keychain.ErrorItemNotFound) {
		return nil
	}
	return err
}

// patiently bounds a call that may wait for ever on a dialog. The daemon exits
// after a timeout, which ends the goroutine.
func patiently(call func() ([]byte, error)) ([]byte, error) {
	var key []byte
	done := make(chan error, 1)
	go func() {
		var err error
		key, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return key, err
	case <-time.After(keychainPatience):
		return nil, errors.New("it did not answer")
	}
}
