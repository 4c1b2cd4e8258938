package sync

// macOS has no exact watcher.
var exactWatcher = noWatcher
