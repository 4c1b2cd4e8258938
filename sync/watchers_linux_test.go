package sync

import "ibeji/sync/watch"

var exactWatcher = watch.Inotify
