package githost

import "slices"

// Find returns the first that is wanted, or nil.
func Find[T any](among []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(among, wanted); i >= 0 {
		return among[i]
	}
	return nil
}
