package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// phone is a headless Chromium of a phone's size, with a profile of its own.
type phone struct {
	t   *testing.T
	ctx context.Context
}

func needWebApp(t *testing.T) {
	t.Helper()
	if _, err := os.Stat("../cockpit/static/app.js"); err != nil {
		lacking(t, "the phone's web app, which `make web` builds")
	}
}

func newPhone(t *testing.T) phone {
	need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("disable-component-update", true),
		chromedp.UserAgent("Mozilla/5.0 (Linux; Android 16) Mobile"), chromedp.Env("HOME="+shortTempDir(t)))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	p := phone{t, ctx}
	p.turn(390, 780)
	return p
}

func (p phone) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, steps...))
}

func (p phone) turn(width, height int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, height, chromedp.EmulateMobile, chromedp.EmulateScale(2)))
}

func (p phone) prefer(scheme string) {
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	check(p.t, err)
}

// ask gives the zero value while a page is being replaced.
func ask[T any](p phone, expression string) T {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	return value
}

// open goes on past a certificate warning, as a person would.
func (p phone) open(url string) phone {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, chromedp.Navigate(url)); err != nil && !strings.Contains(err.Error(), "ERR_CERT_AUTHORITY_INVALID") {
		p.t.Fatal(err)
	} else if err != nil {
		eventually(p.t, "the warning is passed", func() bool {
			return ask[bool](p, `document.getElementById("proceed-link")?.click(), location.protocol == "https:"`)
		})
	}
	return p
}

func (p phone) text() string {
	return strings.ReplaceAll(ask[string](p, "document.body.innerText"), "\u00a0", " ")
}

func (p phone) await(pattern string) string {
	p.t.Helper()
	for giveUp := time.Now().Add(patience); ; time.Sleep(30 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindString(p.text()); match != "" {
			return match
		} else if time.Now().After(giveUp) {
			p.t.Fatalf("the phone never showed %q:\n%s", pattern, p.text())
		}
	}
}

func (p phone) shows(pattern string) phone {
	p.t.Helper()
	p.await(pattern)
	return p
}

// tap presses the first button or link that starts with a label, once it can be reached.
func (p phone) tap(label string) phone {
	p.t.Helper()
	eventually(p.t, label+" is tapped", func() bool {
		// The page can move between the aim and the tap. A tap that misses is swallowed, and made again.
		at := ask[[]float64](p, fmt.Sprintf(`(() => {
			const wanted = [...document.querySelectorAll("button:enabled, a, summary")].filter(e => e.innerText.startsWith(%q));
			window.aim?.abort();
			window.aim = new AbortController();
			addEventListener("click", tap => {
				if (wanted.some(e => e.contains(tap.target))) return aim.abort();
				tap.preventDefault();
				tap.stopPropagation();
			}, {capture: true, signal: aim.signal});
			return wanted.flatMap(e => {
				e.scrollIntoView({block: "nearest"});
				const box = e.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
				return e.contains(document.elementFromPoint(x, y)) ? [x, y] : [];
			});
		})()`, label))
		if len(at) > 0 {
			p.do(chromedp.MouseClickXY(at[0], at[1]))
		}
		return ask[bool](p, "aim.signal.aborted")
	})
	return p
}

// types puts text in as a phone's keyboard does, and presses Enter for a last "\r".
func (p phone) types(keys string) phone {
	p.t.Helper()
	text, enter := strings.CutSuffix(keys, "\r")
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(p.t, err)
	for _, kind := range []input.DispatchKeyEventType{"rawKeyDown", "keyUp"} {
		if enter {
			_, err = chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kind, Key: "Enter", WindowsVirtualKeyCode: 13})
			check(p.t, err)
		}
	}
	return p
}

// shoot saves a picture in the folder that SCREENSHOTS names, if it does.
func (p phone) shoot(name string) phone {
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		check(p.t, err)
		check(p.t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o644))
	}
	return p
}
