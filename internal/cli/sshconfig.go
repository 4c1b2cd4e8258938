package cli

import (
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/stockssh"
)

func sshConfigCommand() *cobra.Command {
	var install bool
	cmd := reporting(&cobra.Command{
		Use:   "ssh-config [--install]",
		Short: "Let ssh, rsync and git reach the twin by its name",
		Long: `Print the configuration through which stock ssh reaches the twin: with its key
pinned, at its current address, and under the same gate as "ibeji run".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !install {
				return report(cmd, api.SSHConfig, "", api.None{}, func(setup api.SSHSetup) { fmt.Fprint(&results, setup.Config) })
			}
			return installSSHConfig(cmd)
		},
	})
	cmd.Flags().BoolVar(&install, "install", false, "add one Include line for it to ~/.ssh/config")
	return cmd
}

func installSSHConfig(cmd *cobra.Command) error {
	setup, err := call(cmd, api.SSHConfig, "", api.None{})
	if err != nil {
		return err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	installed, err := stockssh.Install(home, setup)
	if err != nil {
		return err
	}
	return present(cmd, installed, func(installed stockssh.Installed) {
		if installed.Changed {
			say("added an Include line to %s", installed.Path)
		} else {
			say("%s already has the Include line", installed.Path)
		}
		if installed.Shadows {
			remark("That file has its own entry for %s, which ibeji's now overrides. Rename that entry to keep using it.", setup.Host)
		}
		remark("Try: ssh %s uname -a", setup.Host)
	})
}

// sshProxyCommand is the ProxyCommand of the generated configuration.
func sshProxyCommand() *cobra.Command {
	var home string
	cmd := &cobra.Command{
		Use:    "ssh-proxy DEVICE",
		Short:  "Pass ssh a connection to the twin",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// ssh may be run by a program that has another environment than the daemon's.
			if err := os.Setenv("IBEJI_HOME", home); err != nil {
				return err
			}
			client, err := connect(args[0])
			if err != nil {
				return err
			}
			toSSH, err := net.FileConn(os.Stdout)
			if _, ok := toSSH.(*net.UnixConn); err != nil || !ok {
				return api.Errorf(api.Usage, "ssh-proxy is for ssh to run, with ProxyUseFdpass").Hintf("see `ibeji ssh-config`")
			}
			defer toSSH.Close()
			socket, err := client.SSHSocket(cmd.Context())
			if err != nil {
				return err
			}
			defer socket.Close()
			return api.PassSocket(toSSH.(*net.UnixConn), []byte{0}, socket)
		},
	}
	cmd.Flags().StringVar(&home, "home", "", "the state folder, if it is not ~/.ibeji")
	return cmd
}
