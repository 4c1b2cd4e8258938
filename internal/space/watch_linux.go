package space

import "ibeji/sync/watch"

var systemWatcher = watch.Inotify
