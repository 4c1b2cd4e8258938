package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func devicesCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "devices",
		Short: "Show the twin, its addresses and the state of the link",
		Args:  cobra.NoArgs,
		RunE:  asks(api.Devices, showDevices),
	})
}

func showDevices(devices []api.Device) {
	if len(devices) == 0 {
		remark("no twin yet: run `ibeji pair` on both machines")
		return
	}
	twins, hosts := [][]string{{"NAME", "STATUS", "ITS MODE", "MODE HERE", "ADDRESSES"}}, [][]string{{"GUEST OF", "STATUS", "LEVEL", "ENDS", "ADDRESSES"}}
	for _, device := range devices {
		addresses := strings.Join(device.Addresses[:min(len(device.Addresses), 2)], ", ")
		if more := len(device.Addresses) - 2; more > 0 {
			addresses += fmt.Sprintf(" and %d more", more)
		}
		if lent := device.Hosting; lent != nil {
			hosts = append(hosts, []string{device.Name, string(device.Status), string(lent.Level), text.Ending(lent.Ends), addresses})
		} else {
			twins = append(twins, []string{device.Name, string(device.Status), cmp.Or(string(device.Mode), "-"), string(device.LocalMode), addresses})
		}
	}
	for _, rows := range [][][]string{twins, hosts} {
		if len(rows) > 1 {
			table(rows...)
		}
	}
	for _, device := range devices {
		if device.Problem != nil {
			remark("%s: %s", device.Problem.Message, device.Problem.Hint)
		}
	}
}

func infoCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:               "info [DEVICE]",
		Short:             "Show the twin's system and toolchain versions",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.Info, strings.Join(args, ""), api.None{}, showInfo)
		},
	})
}

func showInfo(info api.DeviceInfo) {
	rows := [][]string{
		{"name", info.Name},
		{"system", fmt.Sprintf("%s/%s, %d CPUs", info.OS, info.Arch, info.CPUs)},
		{"user", info.User},
		{"home", info.Home},
		{"shell", info.Shell},
		{"ibeji", info.Version},
	}
	for _, tool := range slices.Sorted(maps.Keys(info.Toolchains)) {
		rows = append(rows, []string{tool, info.Toolchains[tool]})
	}
	table(rows...)
	if info.ShellProblem != "" {
		remark("ibeji: %s, so commands may lack what it sets", info.ShellProblem)
	}
}

func unpairCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "unpair",
		Short: "Forget the twin, and end its jobs here",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return report(cmd, api.Unpair, "", api.None{}, func(former api.Unpaired) {
				say("unpaired from %s", former.Name)
				if !former.Told {
					remark("%s could not be told, and still trusts this machine: run `ibeji unpair` there too", former.Name)
				}
			})
		},
	})
}
