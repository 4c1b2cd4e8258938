//go:build cgo

package hints

import "github.com/syncthing/notify"

// extraEvents are discarded unless they are asked for.
const extraEvents = notify.FSEventsMustScanSubDirs | notify.FSEventsUserDropped | notify.FSEventsKernelDropped |
	notify.FSEventsInodeMetaMod | notify.FSEventsChangeOwner
