package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/state"
	"ibeji/internal/text"
)

func uninstallCommand() *cobra.Command {
	var dryRun, deleteData bool
	cmd := reporting(&cobra.Command{
		Use:   "uninstall [--dry-run] [--delete-data]",
		Short: "Remove the service, and ibeji's entries in ssh's and agents' settings",
		Long: `Stop the daemon, and remove the service, the ssh Include line, MCP entries and hooks.
The key, the pairing and the trash stay, unless you give --delete-data. A space's
files are never touched.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return uninstall(cmd, dryRun, deleteData) },
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be done")
	cmd.Flags().BoolVar(&deleteData, "delete-data", false, "unpair, and delete the key, settings, logs and trash too")
	return cmd
}

type uninstalled struct {
	DryRun bool      `json:"dry_run"`
	Steps  []string  `json:"steps"`
	Jobs   []api.Job `json:"jobs"`
}

func uninstall(cmd *cobra.Command, dryRun, deleteData bool) error {
	machine, err := thisMachine()
	if err != nil {
		return err
	}
	result := uninstalled{DryRun: dryRun, Steps: []string{}, Jobs: append([]api.Job{}, machine.LiveJobs(cmd.Context())...)}
	var failures []string
	steps := machine.Uninstall(deleteData)
	for _, step := range steps {
		if !dryRun {
			err = step.Do(cmd.Context())
		}
		if err == nil {
			result.Steps = append(result.Steps, step.What)
		} else if step.Needed {
			return err
		} else {
			failures = append(failures, fmt.Sprintf("could not %s: %v", step.What, err))
		}
	}
	if err := present(cmd, result, func(uninstalled) { showUninstalled(result, len(steps), machine.Dir, deleteData) }); err != nil || len(failures) == 0 {
		return err
	}
	return api.Errorf(api.Failed, "%s", strings.Join(failures, "; ")).Hintf("mend that and run this again, or do it by hand")
}

func showUninstalled(result uninstalled, planned int, dir state.Dir, deleteData bool) {
	lead := "done:"
	if result.DryRun {
		lead = "would"
	}
	for _, step := range result.Steps {
		say("%s %s", lead, step)
	}
	if planned == 0 {
		say("there is nothing to remove")
	}
	for _, job := range result.Jobs {
		fate := "ends"
		if job.Detached && !deleteData {
			fate = fmt.Sprintf("goes on, as process %d", job.PID)
		}
		say("job %s of %s %s: %s", job.ID, job.Who, fate, text.Shorten(job.Command, 100))
	}
	if _, err := os.Stat(string(dir)); err == nil && !deleteData {
		remark("The key, the pairing and the trash stay in %s; --delete-data deletes them.", dir)
	}
	if executable, err := host.Executable(); err == nil && !result.DryRun {
		remark("The program itself is still at %s, and any command starts its daemon again.", executable)
	}
}
