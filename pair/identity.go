// Package pair decides whom this machine trusts: its own key, finding the other
// machine, the six digits, and the record of the twin.
package pair

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/state"
	"ibeji/internal/transport"
)

// keyStore keeps the private key. load fails with os.ErrNotExist if it has none.
type keyStore interface {
	fmt.Stringer
	load() ([]byte, error)
	save(key []byte) error
}

type storeName string

const (
	inFile     storeName = "file"
	inKeychain storeName = "keychain"
)

// identityRecord says where the key was put, so that nothing goes looking for it
// elsewhere, finds none, and makes a new one.
type identityRecord struct {
	Store storeName `json:"store"`
	Key   Key       `json:"key"`
}

// LoadIdentity returns this machine's key, which is made on first use. It goes in
// the keychain if that is wanted and this build has one, and otherwise in a file.
func LoadIdentity(dir state.Dir, wantKeychain bool) (ssh.Signer, error) {
	return loadIdentity(dir, systemKeychain(), wantKeychain)
}

// CheckIdentity reads the key again as the next start would, and returns where it is kept.
func CheckIdentity(dir state.Dir, running ssh.PublicKey) (where string, err error) {
	record, known, err := identityFile(dir).Load()
	if err == nil && (!known || !transport.SameKey(record.Key, running)) {
		err = api.Errorf(api.BadState, "%s is missing, or records another key than the one in use", identityFile(dir).Path).
			Hintf("restore it from a backup; or else run `ibeji daemon --stop`, and pair again if the twin no longer knows this machine")
	}
	if err == nil {
		_, err = LoadIdentity(dir, false)
	}
	return map[storeName]string{inFile: dir.Path("id_ed25519"), inKeychain: "the Keychain"}[record.Store], err
}

// ForgetIdentity takes the key out of the keychain, if that is where it was put.
func ForgetIdentity(dir state.Dir) error {
	if record, _, _ := identityFile(dir).Load(); record.Store != inKeychain || state.IsCustom() {
		return nil
	}
	return removeFromKeychain()
}

func identityFile(dir state.Dir) state.File[identityRecord] {
	return state.File[identityRecord]{Path: dir.Path("identity.json"), Version: 1, Check: func(record identityRecord) error {
		if record.Key.PublicKey == nil {
			return errors.New("it names no key")
		}
		return api.OneOf("key store", record.Store, []storeName{inFile, inKeychain})
	}}
}

func loadIdentity(dir state.Dir, keychain keyStore, wantKeychain bool) (ssh.Signer, error) {
	file := identityFile(dir)
	record, known, err := file.Load()
	if err != nil {
		return nil, err
	}
	if !known {
		if record.Store = inFile; wantKeychain && keychain != nil {
			record.Store = inKeychain
		}
	}
	var store keyStore = keyFile(dir.Path("id_ed25519"))
	if record.Store == inKeychain {
		if store = keychain; store == nil || state.IsCustom() {
			return nil, api.Errorf(api.BadState, "this machine's key is in the macOS Keychain, which is out of reach").Hintf("use a build of ibeji with cgo, and unset IBEJI_HOME")
		}
	}

	signer, err := readKey(store, !known)
	if err == nil && known && !transport.SameKey(signer.PublicKey(), record.Key) {
		err = errors.New("it is not the key that identity.json records")
	}
	if err != nil {
		hint := fmt.Sprintf("restore or unlock it; to start over, remove it and %s, and pair again", file.Path)
		if !known && record.Store == inKeychain {
			hint = "unlock the Keychain or, on a Mac that nobody logs in to, put keychain = false in " + dir.Path("config.toml")
		}
		return nil, api.Errorf(api.BadState, "cannot use this machine's key in %s: %v", store, err).Hintf("%s", hint)
	}
	if !known {
		err = file.Save(identityRecord{record.Store, Key{signer.PublicKey()}})
	}
	return signer, err
}

func readKey(store keyStore, mayCreate bool) (ssh.Signer, error) {
	encoded, err := store.load()
	if mayCreate && errors.Is(err, os.ErrNotExist) {
		encoded, err = createKey(store)
	}
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(encoded)
	if err == nil && signer.PublicKey().Type() != ssh.KeyAlgoED25519 {
		return nil, errors.New("it is not an Ed25519 key")
	}
	return signer, err
}

func createKey(store keyStore) ([]byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "ibeji")
	if err != nil {
		return nil, err
	}
	encoded := pem.EncodeToMemory(block)
	return encoded, store.save(encoded)
}

type keyFile string

func (f keyFile) String() string        { return string(f) }
func (f keyFile) load() ([]byte, error) { return os.ReadFile(string(f)) }
func (f keyFile) save(key []byte) error { return state.Replace(string(f), key, 0o600) }
