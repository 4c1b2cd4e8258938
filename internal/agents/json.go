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
	} else if d.root, err = hujson.Parse([]byte(content)); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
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
	replaceElements(list, func(all []hujson.Value) []hujson.Value { return slices.Insert(all, min(place, len(all)), element) })
	return err
}

// replaceElements keeps a comma at the end of a list, which the library notes on whichever element is last.
func replaceElements(list *hujson.Array, change func([]hujson.Value) []hujson.Value) {
	comma := len(list.Elements) > 0 && list.Elements[len(list.Elements)-1].AfterExtra != nil
	list.Elements = change(list.Elements)
	if last := len(list.Elements) - 1; comma && last >= 0 && list.Elements[last].AfterExtra == nil {
		list.Elements[last].AfterExtra = hujson.Extra{}
	}
}

// settingsIn gives none for content that cannot be read.
func settingsIn(content string) (settings map[string]any) {
	if plain, err := hujson.Standardize([]byte(content)); err == nil {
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
		if err := d.set(append([]string{key, serverName}, each.keys...), each.value); err != nil {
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
	servers, _ := d.reach([]string{key})
	if servers == nil {
		return content, nil
	}
	object, ok := servers.Value.(*hujson.Object)
	if !ok || indexOf(object, serverName) < 0 {
		return content, nil
	}
	i := indexOf(object, serverName)
	if i > 0 && i == len(object.Members)-1 && object.Members[i].Value.AfterExtra == nil {
		// With anything here, a comma would be written after what is now the last.
		object.Members[i-1].Value.AfterExtra = nil
	}
	object.Members = slices.Delete(object.Members, i, i+1)
	return d.root.String(), nil
}
