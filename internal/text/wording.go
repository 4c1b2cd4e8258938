package text

import (
	"fmt"
	"strings"
	"time"
)

// Counted returns a number with its noun.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// List is strings.Join for any kind of string.
func List[S ~string](items []S, between string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, between)
}

// Size returns a number of bytes as people say it.
func Size(bytes int64) string {
	amount, units := float64(bytes), []string{"B", "kB", "MB", "GB", "TB"}
	for amount >= 999.5 && len(units) > 1 {
		amount, units = amount/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", amount, units[0])
}

// Clock shows a moment as briefly as is still clear.
func Clock(moment time.Time) string {
	moment = moment.Local()
	if moment.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return moment.Format(time.TimeOnly)
	}
	return moment.Format(time.DateTime)
}

// Remaining is the time until a moment, as a countdown shows it.
func Remaining(until time.Time) string {
	left := max(time.Until(until), 0)
	if left > 2*time.Minute {
		return fmt.Sprintf("%.0f min", left.Minutes())
	}
	return fmt.Sprintf("%.0f s", left.Seconds())
}

// Ending is Clock for the end of something, where zero is none.
func Ending(moment time.Time) string {
	if moment.IsZero() {
		return "never"
	}
	return Clock(moment)
}
