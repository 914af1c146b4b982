package protocol

// Catalog is the names of the installed extensions.
type Catalog struct {
	ValidatorTypes, Predicates, Coders, Tools []string
	// FailedPlugins could have supplied any name, so while there is one an
	// unknown validator type is an error and never a generic judge.
	FailedPlugins []string
}
