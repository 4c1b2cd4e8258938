package notify

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"ibeji/internal/api"
)

// The scripts never change. All text reaches them as arguments.
const (
	// Its arguments are the text, the seconds to wait, and the buttons. Return presses the first, which refuses.
	dialogScript = `on run argv
activate
set reply to display dialog (item 1 of argv) with title "ibeji" buttons (items 3 thru -1 of argv) default button 1 with icon caution giving up after ((item 2 of argv) as integer)
if gave up of reply then return ""
return button returned of reply
end run`
	newsScript = `on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run`
	newsTime = 10 * time.Second
)

// appleScript is the desktop of macOS.
type appleScript struct{ osascript string }

func (appleScript) Room() (columns, lines int) { return 50, 20 }

func (a appleScript) Show(ctx context.Context, card Card) (api.Choice, error) {
	if len(card.Buttons) == 0 {
		ctx, cancel := context.WithTimeout(ctx, newsTime)
		defer cancel()
		return "", exec.CommandContext(ctx, a.osascript, "-e", newsScript, "--", card.Title, card.Body).Run()
	}
	args := []string{"-e", dialogScript, "--", card.Title + "\n\n" + card.Body, fmt.Sprint(int(time.Until(card.Until).Seconds()) + 1)}
	for _, button := range card.Buttons {
		args = append(args, button.Label)
	}
	// The dialog goes with its process.
	pressed, err := exec.CommandContext(ctx, a.osascript, args...).Output()
	for _, button := range card.Buttons {
		if err == nil && strings.TrimSpace(string(pressed)) == button.Label {
			return button.Choice, nil
		}
	}
	return "", err
}
