package agents

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"ibeji/internal/userfile"
)

type table = map[string]any

var errLayout = errors.New("its servers are not each in a [table] of their own")

// parseTOML returns ibeji's entry, and all the other settings.
func parseTOML(content, key string) (entry, rest table, err error) {
	rest = table{}
	if err := toml.Unmarshal([]byte(content), &rest); err != nil {
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := at.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, nil, err
	}
	servers, _ := rest[key].(table)
	entry, _ = servers[serverName].(table)
	if delete(servers, serverName); servers != nil && len(servers) == 0 {
		delete(rest, key)
	}
	return entry, rest, nil
}

// withEntry works on lines, since no library keeps comments. So it proves that nothing else has changed.
func withEntry(content, key string, entry table) (string, error) {
	var kept strings.Builder
	ours, newline := false, userfile.LineEnding(content)
	for line := range strings.Lines(content) {
		bare := strings.NewReplacer(" ", "", "\t", "", `"`, "", "'", "", "\r", "", "\n", "").Replace(line)
		if strings.HasPrefix(bare, "[") {
			ours = strings.HasPrefix(bare, "["+key+"."+serverName+"]") || strings.HasPrefix(bare, "["+key+"."+serverName+".")
		}
		if !ours || bare == "" || bare[0] == '#' {
			kept.WriteString(line)
		}
	}
	updated := strings.TrimRight(kept.String(), "\r\n")
	if updated != "" {
		updated += newline
	}
	if entry != nil {
		encoded, err := toml.Marshal(table{key: table{serverName: entry}})
		if err != nil {
			return "", err
		} else if updated != "" {
			updated += newline
		}
		updated += strings.ReplaceAll(strings.TrimPrefix(string(encoded), "["+key+"]\n"), "\n", newline)
	}
	_, before, _ := parseTOML(content, key)
	if written, after, err := parseTOML(updated, key); err != nil || !reflect.DeepEqual(before, after) || !reflect.DeepEqual(written, entry) {
		return "", errLayout
	}
	return updated, nil
}

func registerInTOML(content, key string, settings []setting) (string, error) {
	entry, _, err := parseTOML(content, key)
	if err != nil {
		return "", err
	} else if entry == nil {
		entry = table{}
	}
	changed := false
	for _, each := range settings {
		at, last := entry, each.keys[len(each.keys)-1]
		for _, outer := range each.keys[:len(each.keys)-1] {
			if _, isTable := at[outer].(table); !isTable && each.value != nil {
				at[outer] = table{}
			}
			at, _ = at[outer].(table)
		}
		changed = changed || !reflect.DeepEqual(at[last], each.value)
		if delete(at, last); each.value != nil {
			at[last] = each.value
		}
	}
	if !changed {
		return content, nil
	}
	return withEntry(content, key, entry)
}

func unregisterInTOML(content, key string) (string, error) {
	if entry, _, err := parseTOML(content, key); entry == nil {
		if !strings.Contains(content, serverName) {
			err = nil
		}
		return content, err
	}
	return withEntry(content, key, nil)
}
