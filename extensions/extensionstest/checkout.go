package extensionstest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/internal/workdir"
)

// Checkout is a temporary folder. Its commands inherit the test's environment.
func Checkout(t testing.TB, files Files) extensions.Checkout {
	opened, err := workdir.Open(folder(t, files))
	require.NoError(t, err)
	t.Cleanup(func() { opened.Close() })
	return opened
}
