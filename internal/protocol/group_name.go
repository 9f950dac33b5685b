package protocol

import "regexp"

var groupName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// IsGroupName reports whether a group of servers may have this name: 1 to 64
// letters, digits, dots, dashes and underscores, beginning with a letter or a
// digit. The name "controller" is taken by the controller's own group.
func IsGroupName(name string) bool {
	return groupName.MatchString(name) && name != "controller"
}
