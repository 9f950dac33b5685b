package router

// This file reads a transaction. It is stricter than encoding/json, which accepts a
// name twice or in any case, and replaces what is not UTF-8. A condition that was
// dropped in silence would make a guarded write an unguarded one.

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/ctl/datafile"
)

func parseTransaction(content string) (t transaction, err error) {
	if !utf8.ValidString(content) {
		return t, errors.New("the content is not UTF-8; put other bytes in key_base64 or value_base64")
	}
	if data := []byte(content); !json.Valid(data) {
		return t, fmt.Errorf("the content is not valid JSON: %w", json.Unmarshal(data, &struct{}{}))
	}
	lists, err := parseObject(content, "conditions", "reads", "writes")
	if err != nil {
		return t, fmt.Errorf("the transaction: %w", err)
	}
	if t.conditions, err = parseList(lists, "conditions", parseCondition); err != nil {
		return t, err
	}
	if t.reads, err = parseList(lists, "reads", parseRead); err != nil {
		return t, err
	}
	if t.writes, err = parseList(lists, "writes", parseWrite); err != nil {
		return t, err
	}
	if key, repeated := findRepeat(t.reads, func(key string) string { return key }); repeated {
		return t, fmt.Errorf("reads has %.80q twice; give it once", key)
	}
	if key, repeated := findRepeat(t.writes, func(w write) string { return w.key }); repeated {
		return t, fmt.Errorf("writes has %.80q twice; give it once", key)
	}
	return t, nil
}

func findRepeat[T any](list []T, keyOf func(T) string) (key string, found bool) {
	seen := map[string]bool{}
	for _, element := range list {
		key := keyOf(element)
		if seen[key] {
			return key, true
		}
		seen[key] = true
	}
	return "", false
}

func parseRead(text string) (string, error) {
	o, err := parseObject(text, "key", "key_base64")
	if err != nil {
		return "", err
	}
	return o.bytes("key")
}

func parseCondition(text string) (c condition, err error) {
	o, err := parseObject(text, "key", "key_base64", "exists", "etag", "value", "value_base64")
	if err != nil {
		return c, err
	}
	if c.key, err = o.bytes("key"); err != nil {
		return c, err
	}
	switch {
	case len(o) != 2:
		return c, errors.New("give the key, and exactly one of exists, etag and value")
	case o["exists"] == "true" || o["exists"] == "false":
		exists := o["exists"] == "true"
		c.holds = func(item client.Item) bool { return item.Found == exists }
	case o.has("exists"):
		return c, errors.New("exists must be true or false")
	case o.has("etag"):
		text, err := o.text("etag")
		// A header's quotes are awkward inside JSON, so they may be left out.
		tag, isTag := parseTag(`"` + strings.Trim(text, `"`) + `"`)
		if err != nil || !isTag {
			return c, fmt.Errorf("%.40s is not an ETag; give the one that came with the value", o["etag"])
		}
		c.holds = func(item client.Item) bool { return item.Found && item.Tag == tag }
	default:
		var value string
		value, err = o.bytes("value")
		c.holds = func(item client.Item) bool { return item.Found && item.Value == value }
	}
	return c, err
}

func parseWrite(text string) (w write, err error) {
	o, err := parseObject(text, "key", "key_base64", "value", "value_base64", "lifetime", "delete")
	if err != nil {
		return w, err
	}
	if w.key, err = o.bytes("key"); err != nil {
		return w, err
	}
	if w.deletes = o.has("delete"); w.deletes {
		if o["delete"] != "true" || len(o) != 2 {
			return w, errors.New(`to delete, give only the key and "delete": true`)
		}
		return w, nil
	}
	if o.has("lifetime") {
		text, err := o.text("lifetime")
		if err == nil {
			w.lifetime, err = time.ParseDuration(text)
		}
		if err != nil || w.lifetime <= 0 {
			return w, fmt.Errorf(`%.40s is not a lifetime; give a time above zero and up to 100 years, in ms, s, m or h, such as "1500ms", "30s" or "24h"`, o["lifetime"])
		}
	}
	w.value, err = o.bytes("value")
	return w, err
}

// An object has the JSON text of each of its members.
type object map[string]string

// parseObject takes valid JSON, and refuses a member that is not among the names.
func parseObject(text string, names ...string) (object, error) {
	members, isObject := datafile.Parts(text, '{')
	if !isObject {
		return nil, fmt.Errorf("%.40s is not an object; give one with members from: %s", text, strings.Join(names, ", "))
	}
	o, name := object{}, ""
	for part := range members {
		if name != "" {
			o[name], name = part, ""
			continue
		}
		name, _ = datafile.Unquote(part) // A name that fails is none of ours.
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no member is called %.40s; use %s", part, strings.Join(names, ", "))
		}
		if o.has(name) {
			return nil, fmt.Errorf("%s is given twice; give it once", name)
		}
	}
	return o, nil
}

func parseList[T any](o object, name string, parse func(string) (T, error)) (list []T, err error) {
	if !o.has(name) {
		return nil, nil
	}
	elements, isArray := datafile.Parts(o[name], '[')
	if !isArray {
		return nil, fmt.Errorf("%s must be an array of objects", name)
	}
	for text := range elements {
		if len(list) == common.MaxTransactionKeys {
			return nil, fmt.Errorf("%s is over the limit of %d for one transaction; use several", name, common.MaxTransactionKeys)
		}
		element, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", name, len(list), err)
		}
		list = append(list, element)
	}
	return list, nil
}

func (o object) has(name string) bool { return o[name] != "" }

func (o object) text(name string) (string, error) {
	if !strings.HasPrefix(o[name], `"`) {
		return "", fmt.Errorf("%s must be given, as a string", name)
	}
	return datafile.Unquote(o[name])
}

// bytes returns a member that may come as text or in base64.
func (o object) bytes(name string) (string, error) {
	encodedName := name + "_base64"
	if !o.has(encodedName) {
		return o.text(name)
	}
	if o.has(name) {
		return "", fmt.Errorf("give %s or %s, not both", name, encodedName)
	}
	encoded, err := o.text(encodedName)
	if err != nil {
		return "", err
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("%s is not base64; use the standard alphabet, with padding", encodedName)
	}
	return string(decoded), nil
}
