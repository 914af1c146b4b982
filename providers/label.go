package providers

import "strings"

// IsBotLabel reports whether a label asks the bot for a run.
func IsBotLabel(label string) bool {
	name, _, _ := strings.Cut(label, ":")
	return strings.EqualFold(strings.TrimSpace(name), Name)
}

// LabelMode is the mode that a label such as snodo:docs picks, or "".
// GitLab's scoped form, snodo::docs, means the same.
func LabelMode(label string) string {
	_, mode, _ := strings.Cut(label, ":")
	return strings.Trim(mode, ": ")
}
