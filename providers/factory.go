package providers

import "context"

// Factory makes a provider for the repository that a terminal command runs in.
type Factory interface {
	// ClaimsRemote reports whether the project's remote is on this kind of host.
	ClaimsRemote(ctx context.Context, project Project) bool
	New(ctx context.Context, project Project) (CodeHostProvider, error)
}

// Project is what a provider may know of the repository that it serves.
type Project struct {
	// Remote is the git remote as the user wrote it: HTTPS, SSH or scp-style.
	Remote string
	// Metadata is the protocol's scalar metadata. The repository chose it, so
	// no token may go to an address that only it names.
	Metadata map[string]string
	// Getenv reads the user's environment.
	Getenv func(string) string
}
