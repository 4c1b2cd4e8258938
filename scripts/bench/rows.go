package main

import "context"

// row is one line of the table.
type row struct {
	name    string
	measure measurement
}

type measurement func(context.Context, *lab) (result, error)

var rows = []row{
	{"run -- true", runTrue},
	{"run -- true, 120 ms profile", runWithSlowProfile},
	{"run, 1 GiB out", runBulkOut},
	{"run, 1 GiB in", runBulkIn},

	{"edit, then run", editThenRun},
	{"edit, then run, by stat walk", editThenRunByWalk},
	{"save until visible", saveToVisible},
	{"switch branches, 2,000 files", changing(repository, `git switch -q -`)},
	{"rename a folder of the tree", changing(goTree, `if [ -d cmd ]; then mv cmd renamed; else mv renamed cmd; fi`)},
	{"add a file to a folder of 50,000", changing(wideFolder, `echo new >"new-$$"`)},
	{"sync a small edit of 4 GiB", editLargeFile},
	{"first sync", firstSync(goTree, "-a")},
	{"first sync at 300 Mbit/s", firstSyncShaped},
	{"first sync, node_modules", firstSync(nodeModules, "-a")},
	{"first sync, 100,000 tiny files", firstSync(tinyFiles, "-a")},
	{"first sync, a folder of 50,000", firstSync(wideFolder, "-a")},
	{"first sync, 500 folders deep", firstSync(deepTree, "-a")},

	{"copy 1 GiB", copyBesideRsync},
	{"copy 1 GiB", copyBesideScp},
	{"copy 1 GiB at 1 Gbit/s", copyShaped},
	{"copy it again, 1 MiB inserted", copyAgain},
	{"copy the tree", copyFolder(goTree)},
	{"copy node_modules", copyFolder(nodeModules)},
	{"copy 100,000 tiny files", copyFolder(tinyFiles)},
	{"copy a folder of 50,000", copyFolder(wideFolder)},
	{"copy 500 folders deep", copyFolder(deepTree)},

	{"cat a small file", catSmall},
	{"cat 1 GiB", catLarge},
	{"ls a small folder", listing(thousandFiles, "part/net/http")},
	{"ls a folder of 50,000", listing(wideFolder, "wide")},
	{"search, literal", searching("-F", "ErrUnexpectedEOF")},
	{"search, regex", searching(`func \w+Handler\(`)},
	{"search, any case", searching("-i", "deadline exceeded")},
	{"search, regex with no literal", searching(`[A-Z]{5}[0-9]{4}[a-z]`)},
	{"search, many matches", searching("func (", "-F")},

	{"tunnel, 1 GiB", tunnelThroughput},
	{"tunnel, 1,000 short connections", shortConnections(1000)},

	{"MCP run_remote_command, true", mcpRunTrue},
	{"MCP read_remote_file", mcpReading(smallFile, "read_remote_file", `{"path":"small"}`, "cat small", exactly)},
	{"MCP list_remote_dir, a page of 50,000", mcpReading(wideFolder, "list_remote_dir", `{"path":"wide"}`, "ls -l wide | head -1000", firstEntries)},
	{"MCP search_remote_files", mcpReading(goTree, "search_remote_files", `{"path":"tree","pattern":"func \\w+Handler\\("}`, `rg -n --no-heading 'func \w+Handler\(' tree`, inAnyOrder)},
	{"MCP write_remote_file", mcpWriting("write_remote_file", `{"path":"note","content":"NEW"}`, "`ssh printf`", "printf NEW >note")},
	{"MCP edit_remote_file", mcpWriting("edit_remote_file", `{"path":"note","old_string":"OLD","new_string":"NEW"}`, "`ssh sed -i`", "sed -i s/OLD/NEW/ note")},
	{"HTTP run, wc", overHTTP(smallFile, "run", `{"command":["wc","small"]}`, "wc small", exactly)},
	{"HTTP cat, 12 MB of text", overHTTP(buildLog, "cat", `{"path":"log"}`, "cat log", exactly)},
	{"HTTP ls, a folder of 50,000", overHTTP(wideFolder, "ls", `{"path":"wide"}`, "ls -l wide", modesAndNames)},

	{"stock ssh true, new connection", stockSSHConnect},
	{"stock ssh, 1 GiB out", stockSSHBulk},
	{"stock scp, 1 GiB up", stockCopy(scpSends, randomFile(1024))},
	{"stock scp, 1,000 files up", stockCopy(scpSends, thousandFiles)},
	{"stock sftp, 1 GiB down", stockCopy(sftpGets, randomFile(1024))},
	{"stock sftp, list a folder of 50,000", stockList},
	{"stock rsync, the tree up", stockCopy(rsyncSends, goTree)},
	{"stock sshfs, 256 MiB down", stockCopy(sshfsReads, randomFile(256))},
	{"stock sshfs, 1,000 files down", stockCopy(sshfsReads, thousandFiles)},
	{"stock sshfs, 1,000 files up", stockCopy(sshfsSends, thousandFiles)},

	{"keystroke echo", keystrokeEcho},
	{"keystroke echo, during a copy", keystrokeEchoDuringCopy},
	{"shell, a flood of 12 MB", flooding(inShell, toItsEnd)},
	{"shell, Ctrl-C in a flood", flooding(inShell, interrupted)},
	{"cockpit, a flood of 12 MB", flooding(inCockpit, toItsEnd)},
	{"cockpit, Ctrl-C in a flood", flooding(inCockpit, interrupted)},
	{"TUI, open a trace of 100,000", tuiOpens},
	{"TUI, a key in a filter of 100,000", tuiFilters},

	{"Wi-Fi: run -- true", countingTrips(runTrue)},
	{"Wi-Fi: edit, then run", countingTrips(editThenRun)},
	{"Wi-Fi: cat a small file", countingTrips(catSmall)},
	{"Wi-Fi: a request through a tunnel", countingTrips(shortConnections(1))},
	{"Wi-Fi: first sync", overWiFi(firstSync(goTree, "-az"))},
	{"Wi-Fi: save while a large file syncs", overWiFi(saveDuringLargeFile)},

	{"peak memory, copying 4 GiB", copyMemory},
	{"idle shell", idleShellMemory},
	{"idle memory", idleMemory},
	{"idle memory, tree shared", idleMemoryShared},
	{"idle CPU, tree shared", idleCPUShared},
	{"ten times the tree", tenfold},
}
