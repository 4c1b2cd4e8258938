package host

import "golang.org/x/sys/unix"

// These are SSTOP and SZOMB of sys/proc.h.
const stopped, zombie = 4, 5

func peerOf(socket int) (Peer, error) {
	credentials, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	pid, err := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return Peer{PID: pid, UID: int(credentials.Uid)}, err
}

// Stopped reports whether a process waits for SIGCONT.
func Stopped(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == stopped
}

// parentOf fails for a process that has exited, even if it is not yet reaped.
func parentOf(pid int) (parent int, ok bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return 0, false
	}
	return int(info.Eproc.Ppid), true
}

// Arguments returns a process's arguments, apart by NULs. Its environment follows them.
func Arguments(pid int) string { return string(environment(pid)) }

// Processes lists every process.
func Processes() []int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := make([]int, len(all))
	for i := range all {
		pids[i] = int(all[i].Proc.P_pid)
	}
	return pids
}

// environment has the arguments in front, which a search by name passes over.
func environment(pid int) []byte {
	pairs, _ := unix.SysctlRaw("kern.procargs2", pid)
	return pairs
}

// SignalMainThread signals this process, since only C can name one of its threads.
func SignalMainThread(signal unix.Signal) { _ = unix.Kill(unix.Getpid(), signal) }

// AwaitExit cannot tell here, so each child that is waited for takes a thread.
func AwaitExit(int) {}
