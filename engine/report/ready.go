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
	score, facts, extensions := readiness(r)
	return join("### "+score, List(facts), fold(Count(len(r.Warnings), "warning")+" about the protocol", List(r.Warnings)), fold("Extensions", List(extensions)))
}

// ReadinessText is the same for a terminal.
func ReadinessText(r *engine.Readiness) string {
	score, facts, extensions := readiness(r)
	return join(score, strings.Join(facts, "\n"), strings.Join(r.Warnings, "\n"), strings.Join(extensions, "\n"))
}

func readiness(r *engine.Readiness) (score string, facts, extensions []string) {
	for _, finding := range r.Findings {
		facts = append(facts, fmt.Sprintf("%s: %s. %s", finding.Severity, strings.TrimSuffix(finding.Finding, "."), finding.Remediation))
	}
	facts = append(facts,
		strings.TrimSpace(fmt.Sprintf("Provider: %s, since %s. %s", r.Provider.Name, r.Provider.Reason, r.Provider.Error)),
		strings.TrimSpace(fmt.Sprintf("Sandbox: %s. %s", r.Sandbox.Tier, r.Sandbox.Reason)))

	for _, group := range slices.Sorted(maps.Keys(r.Extensions)) {
		var installed, failed []string
		for _, name := range slices.Sorted(maps.Keys(r.Extensions[group])) {
			if failure := r.Extensions[group][name].Error; failure != "" {
				failed = append(failed, fmt.Sprintf("%s: %s failed: %s", group, name, failure))
			} else {
				installed = append(installed, name)
			}
		}
		if len(installed) > 0 {
			extensions = append(extensions, group+": "+strings.Join(installed, ", "))
		}
		extensions = append(extensions, failed...)
	}
	return fmt.Sprintf("Readiness: %d%% (%d of %s)", r.Score, r.PassedChecks, Count(r.TotalChecks, "check")), facts, extensions
}
