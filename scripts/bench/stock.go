package main

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

const openSSH = "OpenSSH's sshd"

// These are scripts for a stock client, which are given ssh's configuration, a source and a destination.
const (
	scpSends   = `scp -qrF "$1" "$2" desktop:"$3"`
	sftpGets   = `sftp -qF "$1" desktop:"$2" "$3" >/dev/null`
	sftpLists  = `echo "@ls -ln $2" | sftp -qb - -F "$1" desktop`
	rsyncSends = `rsync -ae "ssh -F $1" "$2/" desktop:"$3/"`
	sshfsReads = `sshfs -F "$1" desktop:"${2%/*}" mount && trap 'umount mount' EXIT && cp -r mount/"${2##*/}" "$3"`
	sshfsSends = `sshfs -F "$1" desktop:"${3%/*}" mount && trap 'umount mount' EXIT && cp -r "$2" mount/"${3##*/}"`
)

// stockClients returns one client's script twice: through a warm ControlMaster to ibeji, and through one to OpenSSH.
func (l *lab) stockClients(ctx context.Context, script string) (ours, theirs copier, err error) {
	setup, err := api.SSHConfig.Call(ctx, l.laptop.Client(), api.None{})
	config := l.path("ibeji_config")
	err = errors.Join(err, shell(ctx, `mkdir "$1"`, filepath.Join(l.laptop.Home, "mount")),
		l.write("ibeji_config", "ControlPath %s\nCiphers aes128-gcm@openssh.com\nInclude %s\n", l.path("ibeji_master"), setup.Path),
		l.background(l.laptop.Command(ctx, "ssh", "-F", config, "-MN", "desktop")))
	if err == nil {
		err = until(ctx, "the ssh master", func() bool { return l.client(ctx, "ssh", "-F", config, "-O", "check", "desktop").Run() == nil })
	}
	through := func(config string) copier {
		// Entering the namespace keeps sshfs's mount out of the machine's own view.
		return func(from, to string) *exec.Cmd {
			return l.laptop.Command(ctx, "sh", "-c", script, "sh", config, from, to)
		}
	}
	return through(config), through(l.path("ssh_config")), err
}

// stockCopy makes the row for a stock client's copy of an input. A download is given one that is on the desktop.
func stockCopy(script string, what input) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		source := l.laptop
		if script == sftpGets || script == sshfsReads {
			source = l.desktop
		}
		from, err := l.plant(ctx, source, what)
		ours, theirs, clientErr := l.stockClients(ctx, script)
		if err = errors.Join(err, clientErr); err != nil {
			return result{}, err
		}
		return l.compare(9, l.copyingAnew(ctx, ours, from), openSSH, l.copyingAnew(ctx, theirs, from))
	}
}

func stockList(ctx context.Context, l *lab) (result, error) {
	folder, err := l.plant(ctx, l.desktop, wideFolder)
	ours, theirs, clientErr := l.stockClients(ctx, sftpLists)
	want, listErr := exec.CommandContext(ctx, "ls", "-l", folder).Output()
	if err = errors.Join(err, clientErr, listErr); err != nil {
		return result{}, err
	}
	listing := func(client copier) trial {
		return printingLike(string(want), func() *exec.Cmd { return client(folder, "") }, modesAndNames)
	}
	return l.compare(9, listing(ours), openSSH, listing(theirs))
}

// stockSSH times one ssh client against ibeji's server and against OpenSSH's.
func stockSSH(ctx context.Context, l *lab, rounds int, want, rest string) (result, error) {
	setup, err := api.SSHConfig.Call(ctx, l.laptop.Client(), api.None{})
	if err != nil {
		return result{}, err
	}
	through := func(config string) trial {
		return l.pipeline(ctx, want, "ssh -oControlPath=none -F "+text.Quote(config)+" desktop "+rest)
	}
	return l.compare(rounds, through(setup.Path), openSSH, through(l.path("ssh_config")))
}

func stockSSHConnect(ctx context.Context, l *lab) (result, error) {
	return stockSSH(ctx, l, 30, "", "true")
}

func stockSSHBulk(ctx context.Context, l *lab) (result, error) {
	return stockSSH(ctx, l, 5, counted, gibibyte+" | wc -c")
}
