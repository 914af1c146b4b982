package project

import (
	"strings"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// DeclaredTestCommand is the test_command of a validator's or a module's
// tooling. It is empty for the placeholders that Snodo's templates carry.
func DeclaredTestCommand(tooling protocol.Options) string {
	var declared struct {
		Command string `json:"test_command"`
	}
	_ = tooling.Decode(&declared) // the validator reports tooling of the wrong type
	command := strings.TrimSpace(declared.Command)
	if command == "REPLACE_ME" || command == "echo 'snodo: no test_command configured; no tests executed'" {
		return ""
	}
	return command
}
