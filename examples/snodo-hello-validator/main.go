// Command snodo-hello-validator is a plugin that adds the validator type hello_acceptance.
package main

import (
	"context"
	"regexp"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/protocol"
)

func main() {
	plugin.Serve(func(r *extensions.Registry) error {
		return r.Validators.Add(helloAcceptance{}, "hello_acceptance")
	})
}

// heading is the word in capitals anywhere, or in any case as a heading.
var heading = regexp.MustCompile(`\bACCEPTANCE\b|(?im)^[#* \t]*acceptance( criteria)?[* \t]*(:|\r?$)`)

type helloAcceptance struct{}

func (helloAcceptance) Validate(_ context.Context, e extensions.Evaluation) (protocol.Result, error) {
	if heading.MatchString(e.Task.Text) {
		return protocol.Result{Severity: protocol.Pass, Justification: "The task has an ACCEPTANCE section."}, nil
	}
	return protocol.Result{Severity: protocol.Warn, Justification: "The task has no ACCEPTANCE section. Add one that says when it is done."}, nil
}
