package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
)

// Readiness is the readiness report as a comment.
func Readiness(r *engine.Readiness) string {
	var findings []string
	for _, finding := range r.Findings {
		findings = append(findings, fmt.Sprintf("%s: %s %s", finding.Severity, finding.Finding, finding.Remediation))
	}
	provider := fmt.Sprintf("Provider: `%s`, since %s. %s", r.Provider.Name, r.Provider.Reason, r.Provider.Error)
	sandbox := fmt.Sprintf("Sandbox: %s. %s", r.Sandbox.Tier, r.Sandbox.Reason)

	var groups, failures []string
	for _, group := range slices.Sorted(maps.Keys(r.Extensions)) {
		var installed []string
		for _, name := range slices.Sorted(maps.Keys(r.Extensions[group])) {
			if failure := r.Extensions[group][name].Error; failure != "" {
				failures = append(failures, fmt.Sprintf("`%s`: `%s` failed: %s", group, name, failure))
			} else {
				installed = append(installed, name)
			}
		}
		if len(installed) > 0 {
			groups = append(groups, fmt.Sprintf("`%s`: %s", group, strings.Join(installed, ", ")))
		}
	}
	return join(
		fmt.Sprintf("### Readiness: %d%% (%d of %s)", r.Score, r.PassedChecks, Count(r.TotalChecks, "check")),
		List(append(findings, provider, sandbox)),
		fold(Count(len(r.Warnings), "warning")+" about the protocol", List(r.Warnings)),
		fold("Extensions", List(append(groups, failures...))),
	)
}
