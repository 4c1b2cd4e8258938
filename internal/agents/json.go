package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"ibeji/internal/userfile"
)

// lastLineEnd is added for the library, which takes no comment on a line that does not end.
const lastLineEnd = "\n"

// document is JSON that keeps its comments and its layout.
type document struct {
	root            hujson.Value
	newline, indent string
}

func parseJSON(content string) (*document, error) {
	d := &document{newline: userfile.LineEnding(content), indent: "  "}
	var err error
	// This parses only if the file has nothing but comments.
	if d.root, err = hujson.Parse([]byte(content + d.newline + "{}" + d.newline)); err == nil {
		d.root.BeforeExtra = bytes.TrimLeft(d.root.BeforeExtra, " \r\n")
	} else if d.root, err = hujson.Parse([]byte(content + lastLineEnd)); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	} else {
		d.root.AfterExtra = bytes.TrimSuffix(d.root.AfterExtra, []byte(lastLineEnd))
	}
	if top, ok := d.root.Value.(*hujson.Object); ok && len(top.Members) > 0 {
		before := string(top.Members[0].Name.BeforeExtra)
		if last := before[strings.LastIndex(before, "\n")+1:]; last != "" && strings.TrimSpace(last) == "" {
			d.indent = last
		}
	}
	return d, nil
}

// lineAt starts a new line at some depth.
func (d *document) lineAt(depth int) hujson.Extra {
	return hujson.Extra(d.newline + strings.Repeat(d.indent, depth))
}

// indexOf gives the last of that name, which is the one that clients go by.
func indexOf(object *hujson.Object, name string) int {
	for i, member := range slices.Backward(object.Members) {
		if member.Name.Value.(hujson.Literal).String() == name {
			return i
		}
	}
	return -1
}

// reach returns the value under some keys, and makes empty objects for those that are missing.
func (d *document) reach(keys []string) (*hujson.Value, error) {
	at := &d.root
	for depth, key := range keys {
		if literal, ok := at.Value.(hujson.Literal); ok && literal.Kind() == 'n' {
			at.Value = &hujson.Object{}
		}
		object, ok := at.Value.(*hujson.Object)
		if !ok {
			return nil, fmt.Errorf("what should hold %q is not an object", key)
		}
		if indexOf(object, key) < 0 {
			if len(object.Members) == 0 && !strings.Contains(string(object.AfterExtra), "\n") {
				object.AfterExtra = append(object.AfterExtra, d.lineAt(depth)...)
			}
			// At the front, it comes between no member and its comment.
			object.Members = slices.Insert(object.Members, 0, hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: d.lineAt(depth + 1), Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: &hujson.Object{}},
			})
		}
		at = &object.Members[indexOf(object, key)].Value
	}
	return at, nil
}

func (d *document) set(keys []string, value any) error {
	at, err := d.reach(keys)
	if err != nil {
		return err
	}
	var was any
	if json.Unmarshal(at.Pack(), &was) == nil && reflect.DeepEqual(was, value) {
		return nil
	}
	encoded, _ := json.Marshal(value)
	parsed, err := hujson.Parse(encoded)
	at.Value = parsed.Value
	return err
}

// remove takes out the value under some keys, and reports whether there was one.
func (d *document) remove(keys []string) bool {
	at := &d.root
	var object *hujson.Object
	for _, key := range keys {
		if object, _ = at.Value.(*hujson.Object); object == nil || indexOf(object, key) < 0 {
			return false
		}
		at = &object.Members[indexOf(object, key)].Value
	}
	dropMembers(object, func(each *hujson.ObjectMember) bool {
		return each.Name.Value.(hujson.Literal).String() == keys[len(keys)-1]
	})
	return true
}

// insert puts a value into a list, which it makes if need be.
func (d *document) insert(keys []string, place int, value any) error {
	at, err := d.reach(keys)
	if err != nil {
		return err
	}
	if made, ok := at.Value.(*hujson.Object); ok && len(made.Members) == 0 {
		at.Value = &hujson.Array{AfterExtra: d.lineAt(len(keys))}
	}
	list, ok := at.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(keys, "."))
	}
	encoded, _ := json.Marshal(value)
	element, err := hujson.Parse(encoded)
	element.BeforeExtra = d.lineAt(len(keys) + 1)
	place = min(place, len(list.Elements))
	if place > 0 && place == len(list.Elements) && list.Elements[place-1].AfterExtra != nil {
		// The library notes a comma at the end of a list on whichever element is last.
		element.AfterExtra = hujson.Extra{}
	}
	list.Elements = slices.Insert(list.Elements, place, element)
	return err
}

func dropElements(list *hujson.Array, unwanted func(*hujson.Value) bool) {
	list.Elements = drop(list.Elements, &list.AfterExtra, unwanted, func(each *hujson.Value) (before, after *hujson.Extra) {
		return &each.BeforeExtra, &each.AfterExtra
	})
}

func dropMembers(object *hujson.Object, unwanted func(*hujson.ObjectMember) bool) {
	object.Members = drop(object.Members, &object.AfterExtra, unwanted, func(each *hujson.ObjectMember) (before, after *hujson.Extra) {
		return &each.Name.BeforeExtra, &each.Value.AfterExtra
	})
}

// drop keeps the comments around what it takes out, and a last comma or the lack of one.
// end is what stands before the closing bracket.
func drop[Item any](all []Item, end *hujson.Extra, unwanted func(*Item) bool, around func(*Item) (before, after *hujson.Extra)) (kept []Item) {
	var loose hujson.Extra
	comma := false
	for _, each := range all {
		before, after := around(&each)
		if comma = *after != nil; unwanted(&each) {
			loose = withComments(withComments(loose, *before), *after)
		} else {
			*before, loose = withComments(loose, *before), nil
			kept = append(kept, each)
		}
	}
	if *end = withComments(loose, *end); len(kept) > 0 {
		if _, after := around(&kept[len(kept)-1]); !comma {
			*end, *after = slices.Concat(*after, *end), nil
		} else if *after == nil {
			*after = hujson.Extra{}
		}
	}
	return kept
}

// withComments puts those of earlier, if it has any, in front of later.
func withComments(earlier, later hujson.Extra) hujson.Extra {
	if !hasComment(earlier) {
		return later
	} else if bytes.IndexAny(later, "\r\n") == 0 {
		earlier = bytes.TrimRight(earlier, " \t\r\n")
	}
	return slices.Concat(earlier, later)
}

func hasComment(extra hujson.Extra) bool { return len(bytes.TrimSpace(extra)) > 0 }

// settingsIn gives none for content that cannot be read.
func settingsIn(content string) (settings map[string]any) {
	if plain, err := hujson.Standardize([]byte(content + lastLineEnd)); err == nil {
		_ = json.Unmarshal(plain, &settings)
	}
	return settings
}

func registerInJSON(content, key string, settings []setting) (string, error) {
	d, err := parseJSON(content)
	if err != nil {
		return "", err
	}
	for _, each := range settings {
		if keys := append([]string{key, serverName}, each.keys...); each.value == nil {
			d.remove(keys)
		} else if err := d.set(keys, each.value); err != nil {
			return "", err
		}
	}
	return d.root.String(), nil
}

func unregisterInJSON(content, key string) (string, error) {
	if !strings.Contains(content, serverName) {
		return content, nil
	}
	d, err := parseJSON(content)
	if err != nil {
		return "", err
	}
	if !d.remove([]string{key, serverName}) {
		return content, nil
	}
	return d.root.String(), nil
}
