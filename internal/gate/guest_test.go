package gate

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"ibeji/internal/api"
)

func TestNothingOfTheTwinsReachesAGuest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		guest := Guest{Who: api.NewGuest("laptop"), Level: rapid.SampledFrom(api.GuestLevels).Draw(t, "level"), Until: noon.Add(time.Hour)}
		alone := Policy{Guests: []Guest{guest}}
		withTwin := Policy{Twin: "laptop", Mode: rapid.SampledFrom(api.Modes).Draw(t, "mode"), TimedMode: api.BypassMode, Until: noon.Add(2 * time.Hour), Guests: alone.Guests}
		capability := rapid.SampledFrom(api.Capabilities).Draw(t, "capability")
		for _, who := range []api.Asker{"laptop", "claude@laptop"} {
			withTwin.Grants = append(withTwin.Grants, api.Grant{Who: who, Capability: capability, Level: rapid.SampledFrom(api.Levels).Draw(t, "grant")})
			withTwin.Rules = append(withTwin.Rules, api.Rule{Who: who, Kind: api.ForATime, Capabilities: api.Capabilities, Expires: withTwin.Until})
		}
		who := api.NewAsker(rapid.SampledFrom([]string{"", "claude"}).Draw(t, "agent"), string(guest.Who))
		if got, want := withTwin.Decide(who, needing(capability), noon).Level, alone.Decide(who, needing(capability), noon).Level; got != want {
			t.Fatalf("with a twin it is %s, and without one %s", got, want)
		}
		withTwin.Grants = append(withTwin.Grants, api.Grant{Who: guest.Who, Capability: capability, Level: api.Allow})
		if late := withTwin.Decide(who, needing(capability), guest.Until); late.Level != api.Deny {
			t.Fatalf("at its end it is %s", late.Level)
		}
	})
}
