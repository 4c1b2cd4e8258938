package service

import (
	"context"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/host"
	"ibeji/internal/login"
	"ibeji/internal/op"
)

const versionTime = 5 * time.Second

// toolchains are the commands that make known programs say their versions.
var toolchains = []string{
	"go version", "node --version", "npm --version", "deno --version", "bun --version", "python3 --version", "uv --version",
	"rustc --version", "cargo --version", "java -version", "ruby --version", "php --version", "swift --version", "zig version",
	"gcc --version", "clang --version", "make --version", "cmake --version", "git --version", "docker --version",
}

var versionNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+(\.\d+)+`) })

// Info describes this machine.
type Info struct {
	Machine string
	Profile *login.Profile

	// asking keeps a flood of requests from becoming a flood of processes.
	asking sync.Mutex
}

// Register adds the operation to a table.
func (i *Info) Register(table *op.Table) {
	table.Gated(api.Info, func(api.None) (op.Plan[api.DeviceInfo], error) {
		action := gate.Action{Needs: []api.Capability{api.CanRead}, Summary: "see this machine's system, account and toolchain versions"}
		return op.Plan[api.DeviceInfo]{Action: action, Do: i.describe}, nil
	})
}

func (i *Info) describe(ctx context.Context, _ op.Call) (api.DeviceInfo, error) {
	info := api.DeviceInfo{
		Name: i.Machine, OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.NumCPU(), Version: api.Version(),
		User: i.Profile.User, Home: i.Profile.Home, Shell: i.Profile.Shell, Toolchains: map[string]string{},
	}
	env, err := i.Profile.Env(ctx)
	if err != nil {
		info.ShellProblem = err.Error()
	}
	i.asking.Lock()
	defer i.asking.Unlock()
	versions := make([]string, len(toolchains))
	var probes sync.WaitGroup
	for n, command := range toolchains {
		probes.Go(func() { versions[n] = versionOf(ctx, env, strings.Fields(command)) })
	}
	probes.Wait()
	for n, version := range versions {
		if version != "" {
			info.Toolchains[strings.Fields(toolchains[n])[0]] = version
		}
	}
	return info, context.Cause(ctx)
}

// versionOf stands in the root folder, where no project's settings can pick, or
// fetch, another toolchain.
func versionOf(ctx context.Context, env login.Env, command []string) string {
	path, err := env.LookPath(command[0], "/")
	if err != nil || host.IsInstallerStub(path) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, versionTime)
	defer cancel()
	probe := exec.CommandContext(ctx, path, command[1:]...)
	probe.Dir, probe.Env, probe.WaitDelay = "/", env, time.Second
	probe.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	probe.Cancel = func() error { return syscall.Kill(-probe.Process.Pid, syscall.SIGKILL) }
	output, err := probe.CombinedOutput()
	if err != nil {
		return ""
	}
	return string(versionNumber().Find(output))
}
