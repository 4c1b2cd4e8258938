package service

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/login"
	"ibeji/internal/op"
	"ibeji/internal/space"
	"ibeji/internal/state"
	"ibeji/pair"
)

// localNetwork is a cause that only the daemon meets: what a terminal starts is exempt.
const localNetwork = "on a Mac, turn ibeji on under System Settings > Privacy & Security > Local Network"

// Doctor makes the checks that only the daemon can. It probes nothing but the twin.
type Doctor struct {
	Dir       state.Dir
	Key       pair.Key
	Trust     *pair.Trust
	Discovery *pair.Discovery
	Link      *client.Link
	Profile   *login.Profile
	Spaces    *space.Manager
}

// Register adds the operations to a table.
func (d Doctor) Register(table *op.Table) {
	table.Query(api.Diagnose, d.diagnose)
	table.Gated(api.DialBack, func(api.None) (op.Plan[api.Dialled], error) {
		return op.Plan[api.Dialled]{
			Action: gate.Action{Needs: []api.Capability{api.CanRead}, Standing: true},
			Do:     func(ctx context.Context, _ op.Call) (api.Dialled, error) { return d.dial(ctx), nil },
		}, nil
	})
}

func (d Doctor) diagnose(ctx context.Context, _ op.Call, _ api.None) ([]api.Finding, error) {
	twin, paired := d.Link.Device(ctx)
	ifPaired := func(check func() api.Finding) func() api.Finding {
		if paired {
			return check
		}
		return func() api.Finding {
			return api.Finding{Status: api.Skipped, Detail: "there is no twin yet; `ibeji pair` finds one"}
		}
	}
	checks := []struct {
		name string
		make func() api.Finding
	}{
		{"key", d.checkKey},
		{"mdns", func() api.Finding { return d.checkMDNS(ctx, twin) }},
		{"link out", ifPaired(func() api.Finding { return judgeDial("this machine", twin.Name, d.dial(ctx), twin) })},
		{"link in", ifPaired(func() api.Finding { return d.checkLinkIn(ctx, twin) })},
		{"twin version", ifPaired(func() api.Finding { return judgeVersion(twin) })},
		{"shell", func() api.Finding { return d.checkShell(ctx) }},
		{"watching", func() api.Finding { return judgeWatching(d.Spaces.WatchTroubles()) }},
	}
	findings := make([]api.Finding, len(checks))
	var checking sync.WaitGroup
	for i, check := range checks {
		checking.Go(func() {
			findings[i] = check.make()
			findings[i].Check = check.name
		})
	}
	checking.Wait()
	return findings, context.Cause(ctx)
}

func passed(format string, args ...any) api.Finding {
	return api.Finding{Status: api.Passed, Detail: fmt.Sprintf(format, args...)}
}

func (d Doctor) checkKey() api.Finding {
	where, err := pair.CheckIdentity(d.Dir, d.Key)
	if err != nil {
		return api.FindingOf("", err)
	}
	return passed("%s, in %s", d.Key.Fingerprint(), where)
}

func (d Doctor) checkMDNS(ctx context.Context, twin api.Device) api.Finding {
	const lost = "the two will not find each other after a change of address"
	interfaces, err := d.Discovery.Answering()
	pairing, paired := d.Trust.Current()
	switch {
	case d.Discovery.Off:
		return api.Finding{Status: api.Skipped, Detail: "it is turned off"}
	case err != nil:
		return api.Finding{Status: api.Failing, Detail: "cannot answer queries: " + err.Error(), Fix: "stop the program that keeps UDP port 5353 to itself, then run `ibeji daemon --stop`; " + localNetwork}
	case d.Discovery.Listen.Addr().IsLoopback():
		return api.Finding{Status: api.Warning, Detail: "the daemon listens only on loopback, where no other machine can reach it", Fix: "take listen out of config.toml, and run `ibeji daemon --stop`"}
	case len(interfaces) == 0:
		return api.Finding{Status: api.Warning, Detail: "no network here carries multicast", Fix: "join a local network; on a VPN, give `ibeji pair` the other machine's address"}
	case !paired:
		return passed("ready on %s", strings.Join(interfaces, ", "))
	}
	// One datagram can be lost.
	for range 3 {
		found := false
		if d.Discovery.Browse(ctx, func(seen pair.Sighting) { found = found || seen.ID == pairing.Key.ID() }); found {
			return passed("%s answers", pairing.Name)
		}
	}
	if twin.Status == api.LinkStatus(api.Unreachable) {
		return api.Finding{Status: api.Skipped, Detail: pairing.Name + " does not answer at all"}
	}
	return api.Finding{Status: api.Warning, Detail: pairing.Name + " does not answer, so " + lost, Fix: "let UDP port 5353 through both firewalls; " + localNetwork}
}

func (d Doctor) dial(ctx context.Context) api.Dialled {
	address, err := d.Link.Probe(ctx)
	if err != nil {
		return api.Dialled{Problem: api.AsError(err)}
	}
	return api.Dialled{Address: address.String()}
}

func (d Doctor) checkLinkIn(ctx context.Context, twin api.Device) api.Finding {
	if twin.Status != api.Live {
		return api.Finding{Status: api.Skipped, Detail: twin.Name + " cannot be asked to try"}
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var dialled api.Dialled
	reply, err := d.Link.Call(ctx, api.DialBack.Header("doctor", "", api.None{}), api.Streams{})
	if err == nil {
		err = json.Unmarshal(reply, &dialled)
	}
	if err != nil {
		return api.Finding{Status: api.Skipped, Detail: twin.Name + " cannot be asked to try: " + err.Error()}
	}
	return judgeDial(twin.Name, "this machine", dialled, twin)
}

// judgeDial only warns of one direction, since the other then carries both.
func judgeDial(from, to string, dialled api.Dialled, twin api.Device) api.Finding {
	switch problem := dialled.Problem; {
	case twin.Status != api.Live && twin.Problem != nil && twin.Problem.Code != api.Unreachable:
		return api.FindingOf("", twin.Problem)
	case problem == nil:
		return passed("%s reaches %s at %s", from, to, dialled.Address)
	case twin.Status == api.Live:
		return api.Finding{
			Status: api.Warning, Detail: problem.Message + "; the other direction carries both",
			Fix: fmt.Sprintf("let that TCP port through the firewall of %s; for %s, %s", to, from, localNetwork),
		}
	case problem.Code == api.Unreachable && !strings.Contains(problem.Hint, "Local Network"):
		return api.FindingOf("", problem.Hintf("%s; %s", problem.Hint, localNetwork))
	default:
		return api.FindingOf("", problem)
	}
}

func judgeVersion(twin api.Device) api.Finding {
	switch {
	case twin.Problem != nil && twin.Problem.Code == api.VersionMismatch:
		return api.FindingOf("", twin.Problem)
	case twin.Status != api.Live:
		return api.Finding{Status: api.Skipped, Detail: twin.Name + " does not answer"}
	case twin.Version != api.Version():
		return api.Finding{Status: api.Warning, Detail: fmt.Sprintf("%s has %s, and this machine %s", twin.Name, twin.Version, api.Version()), Fix: "install the newer on both"}
	default:
		return passed("%s has %s too", twin.Name, twin.Version)
	}
}

func (d Doctor) checkShell(ctx context.Context) api.Finding {
	env, err := d.Profile.Env(ctx)
	if err != nil {
		return api.Finding{
			Status: api.Failing, Detail: err.Error() + ", so commands lack what it sets",
			Fix: fmt.Sprintf("mend the profile until `%s -lic true </dev/null` ends at once, or have it skip the slow part when IBEJI_READING_PROFILE is set", d.Profile.Shell),
		}
	}
	return passed("%s, with %d folders on PATH", d.Profile.Shell, strings.Count(env.Get("PATH"), ":")+1)
}

func judgeWatching(troubles map[string]error) api.Finding {
	if len(troubles) == 0 {
		return passed("changes are noticed at once")
	}
	name := slices.Min(slices.Collect(maps.Keys(troubles)))
	finding := api.Finding{Status: api.Warning, Detail: fmt.Sprintf("%s has to be polled, which is slower, since %v", name, troubles[name]), Fix: "keep the folder on a local disk"}
	if _, limit, found := strings.Cut(troubles[name].Error(), "(raise "); found {
		limit = strings.TrimSuffix(limit, ")")
		finding.Status, finding.Fix = api.Failing, fmt.Sprintf("run `sudo sysctl %s=1048576`, keep that in /etc/sysctl.d, and run `ibeji daemon --stop`", limit)
	} else if runtime.GOOS == "darwin" {
		finding.Fix = "use a build of ibeji with cgo, and " + finding.Fix
	}
	return finding
}
