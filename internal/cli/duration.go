package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"ibeji/internal/api"
)

// durationFlag is a length of time that is above zero.
type durationFlag struct{ value *api.Duration }

func (durationFlag) Type() string { return "duration" }

func (f durationFlag) String() string {
	if *f.value == 0 {
		return ""
	}
	return f.value.String()
}

func (f durationFlag) Set(spelled string) error {
	if f.value.UnmarshalText([]byte(spelled)) != nil || *f.value == 0 {
		return errors.New("write a length of time like 90s, 30m or 1h30m")
	}
	return nil
}

// readSpan takes days and weeks too. "forever" gives zero.
func readSpan(span string) (length api.Duration, err error) {
	span = strings.ToLower(span)
	for unit, hours := range map[string]uint64{"d": 24, "w": 7 * 24} {
		if count, err := strconv.ParseUint(strings.TrimSuffix(span, unit), 10, 12); err == nil && strings.HasSuffix(span, unit) {
			span = fmt.Sprint(count*hours, "h")
		}
	}
	if span != "forever" && (durationFlag{&length}).Set(span) != nil {
		return 0, api.Errorf(api.Usage, "%q is not a length of time", span).Hintf("write it like 30m, 1h, 1d, 1w or forever")
	}
	return length, nil
}
