package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ibeji/internal/scratch"
)

// syncthingConfig has its shortest delays, and nothing that reaches past the cable.
const syncthingConfig = `<configuration version="51">
  <folder id="tree" path="%[1]s" type="sendreceive" rescanIntervalS="3600" fsWatcherEnabled="true" fsWatcherDelayS="0.1">
    <device id="%[2]s"></device><device id="%[3]s"></device><pullerDelayS>0</pullerDelayS>
  </folder>
  <device id="%[2]s"><address>tcp://%[4]s:22000</address></device>
  <device id="%[3]s"><address>tcp://%[5]s:22000</address></device>
  <gui enabled="false"></gui>
  <options>
    <listenAddress>tcp://:22000</listenAddress><reconnectionIntervalS>5</reconnectionIntervalS>
    <globalAnnounceEnabled>false</globalAnnounceEnabled><localAnnounceEnabled>false</localAnnounceEnabled>
    <relaysEnabled>false</relaysEnabled><natEnabled>false</natEnabled><stunKeepaliveStartS>0</stunKeepaliveStartS>
    <urAccepted>-1</urAccepted><crashReportingEnabled>false</crashReportingEnabled><autoUpgradeIntervalH>0</autoUpgradeIntervalH>
    <startBrowser>false</startBrowser><setLowPriority>false</setLowPriority>
  </options>
</configuration>
`

// startSyncthing has it share two folders that are already the same, and returns once it is idle.
func (l *lab) startSyncthing(ctx context.Context, folders [2]string) error {
	machines := [2]*scratch.Machine{l.laptop, l.desktop}
	var ids [2]string
	for i, m := range machines {
		err := m.Command(ctx, "syncthing", "generate", "--home", "syncthing").Run()
		id, idErr := m.Command(ctx, "syncthing", "device-id", "--home", "syncthing").Output()
		if ids[i] = strings.TrimSpace(string(id)); errors.Join(err, idErr) != nil {
			return fmt.Errorf("setting up Syncthing 2: %w", errors.Join(err, idErr))
		}
	}
	for i, m := range machines {
		config := fmt.Appendf(nil, syncthingConfig, folders[i], ids[0], ids[1], l.network.Ends[0].Address, l.network.Ends[1].Address)
		serve := m.Command(ctx, "syncthing", "serve", "--home", "syncthing", "--no-browser", "--no-upgrade", "--no-restart")
		// Without its monitor process, it is the one that is stopped afterwards.
		serve.Env = append(serve.Env, "STMONITORED=1")
		if err := errors.Join(os.WriteFile(filepath.Join(m.Home, "syncthing", "config.xml"), config, 0o600), l.background(serve)); err != nil {
			return err
		}
		if i == 1 {
			defer awaitIdle(serve.Process)
		}
	}
	marker := func(folder string) string { return filepath.Join(folder, "marker") }
	if err := os.WriteFile(marker(folders[0]), nil, 0o600); err != nil {
		return err
	}
	return until(ctx, "Syncthing", func() bool { _, err := os.Stat(marker(folders[1])); return err == nil })
}

// awaitIdle gives up after a minute, which is far longer than a first scan takes.
func awaitIdle(process *os.Process) {
	giveUp := time.Now().Add(time.Minute)
	for before := -time.Hour; cpuTime(process)-before > 20*time.Millisecond && time.Now().Before(giveUp); time.Sleep(3 * time.Second) {
		before = cpuTime(process)
	}
}
