package notify

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"ibeji/internal/api"
	"ibeji/internal/login"
)

const (
	notifications     = "org.freedesktop.Notifications"
	notificationsPath = "/org/freedesktop/Notifications"
	// answerTime bounds each wait for the bus.
	answerTime = 5 * time.Second
	critical   = byte(2)
)

// sessionBus is a Linux desktop. It is connected to for each card, since it may come and go while the daemon stays.
type sessionBus struct{ address string }

// busAddress never falls back on starting a bus, as the library would.
func busAddress(env login.Env) string {
	if address := env.Get("DBUS_SESSION_BUS_ADDRESS"); strings.HasPrefix(address, "unix:") {
		return address
	} else if folder := env.Get("XDG_RUNTIME_DIR"); folder != "" {
		return "unix:path=" + dbus.EscapeBusAddressValue(folder+"/bus")
	}
	return ""
}

// Room is what GNOME shows, which is the least.
func (sessionBus) Room() (columns, lines int) { return 48, 6 }

func (b sessionBus) Show(ctx context.Context, card Card) (api.Choice, error) {
	if b.address == "" {
		return "", errors.New("there is no session bus")
	}
	// The connection outlasts ctx by a moment, to take the card down.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, disconnect) })()
	silent := time.AfterFunc(answerTime, disconnect)
	bus, err := dbus.Connect(b.address, dbus.WithContext(connected))
	if err != nil {
		return "", err
	}
	signals := make(chan *dbus.Signal, 16)
	bus.Signal(signals)
	id, server, err := post(bus, card)
	if silent.Stop(); err != nil || len(card.Buttons) == 0 {
		return "", err
	}
	defer func() {
		defer time.AfterFunc(answerTime, disconnect).Stop()
		bus.Object(server, notificationsPath).Call(notifications+".CloseNotification", 0, id)
	}()
	for {
		select {
		case <-ctx.Done():
			return "", nil
		case signal, open := <-signals:
			if !open {
				return "", errors.New("the session bus has gone")
			}
			// Any program can send a signal of that name.
			if signal.Sender != server || len(signal.Body) != 2 || signal.Body[0] != id {
				continue
			}
			if i := slices.IndexFunc(card.Buttons, func(button Button) bool { return signal.Body[1] == string(button.Choice) }); i >= 0 {
				return card.Buttons[i].Choice, nil
			} else if signal.Name == notifications+".NotificationClosed" {
				return "", nil
			}
		}
	}
}

// post shows a card, and returns its number and the unique name of the server that has it.
func post(bus *dbus.Conn, card Card) (id uint32, server string, err error) {
	var capabilities []string
	err = bus.Object(notifications, notificationsPath).Call(notifications+".GetCapabilities", 0).Store(&capabilities)
	if err == nil {
		err = bus.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, notifications).Store(&server)
	}
	if err == nil {
		err = bus.AddMatchSignal(dbus.WithMatchSender(server), dbus.WithMatchInterface(notifications))
	}
	if err != nil {
		return 0, "", err
	}
	actions, hints, lasts := []string{}, map[string]dbus.Variant{}, int32(-1)
	if len(card.Buttons) > 0 {
		hints["urgency"], lasts = dbus.MakeVariant(critical), int32(max(time.Until(card.Until).Milliseconds(), 1))
	}
	if slices.Contains(capabilities, "actions") {
		for _, button := range card.Buttons {
			actions = append(actions, string(button.Choice), button.Label)
		}
	} else if card.Instead != "" {
		card.Body += "\n" + card.Instead
	}
	if slices.Contains(capabilities, "body-markup") {
		card.Body = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(card.Body)
	}
	if !slices.Contains(capabilities, "body") {
		// What would be approved could not be read.
		actions = actions[:min(len(actions), 2)]
	}
	err = bus.Object(server, notificationsPath).Call(notifications+".Notify", 0, "ibeji", uint32(0), "", card.Title, card.Body, actions, hints, lasts).Store(&id)
	return id, server, err
}
