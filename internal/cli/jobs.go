package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/job"
	"ibeji/internal/text"
)

func psCommand() *cobra.Command {
	var request api.JobsRequest
	cmd := reporting(&cobra.Command{
		Use:               "ps [DEVICE]",
		Short:             "List the jobs and shells, running and ended",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.Jobs, strings.Join(args, ""), request, showJobs)
		},
	})
	cmd.Flags().BoolVar(&request.All, "all", false, "ask to see the jobs that this machine did not start too")
	return cmd
}

// showJobs puts those that run last, where the eye is.
func showJobs(jobs []api.Job) {
	if len(jobs) == 0 {
		remark("no jobs")
		return
	}
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(jobs, func(a, b api.Job) int { return rank[a.Running()] - rank[b.Running()] })
	rows := [][]string{{"ID", "STATE", "STARTED", "BY", "DRIVER", "COMMAND"}}
	for _, each := range jobs {
		each.Command = text.Shorten(each.Command, 100)
		rows = append(rows, []string{each.ID, each.Describe(), text.Clock(each.Started), string(each.Who), cmp.Or(string(each.Driver), "-"), each.Title()})
	}
	table(rows...)
}

// deviceAndJob reads [DEVICE] ID.
func deviceAndJob(args []string) (string, api.JobRequest) {
	return strings.Join(args[:len(args)-1], ""), api.JobRequest{Job: args[len(args)-1]}
}

func killCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:               "kill [DEVICE] ID",
		Short:             "Stop a job or a shell",
		Long:              "Stop a job or a shell. Every process in its session gets TERM, and KILL 2 s later.",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeJob(),
		RunE: func(cmd *cobra.Command, args []string) error {
			device, request := deviceAndJob(args)
			return report(cmd, api.Kill, device, request, func(ended api.Job) { say("%s has ended: %s", ended.ID, ended.Describe()) })
		},
	})
}

func holdCommand() *cobra.Command {
	return &cobra.Command{
		Use: job.HoldCommand + " ID", Short: "Keep one detached job, for the daemon", Hidden: true,
		RunE: func(*cobra.Command, []string) error { return job.Hold(os.Stdin, os.Stdout) },
	}
}
