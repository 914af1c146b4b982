package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// Readiness says how well a repository and this machine can serve a protocol,
// in Snodo's format.
type Readiness struct {
	Schema      string `json:"schema"`
	OK          bool   `json:"ok"`
	ProjectRoot string `json:"project_root"`
	ProjectID   string `json:"project_id"`
	Scope       string `json:"scope"`
	DisplayName string `json:"display_name"`
	ModeFilter  string `json:"mode_filter"`
	ProtocolID  string `json:"protocol_id"`

	Score               int       `json:"score"`
	TotalChecks         int       `json:"total_checks"`
	PassedChecks        int       `json:"passed_checks"`
	RepositoryFindings  int       `json:"repository_findings_count"`
	WorkstationFindings int       `json:"workstation_findings_count"`
	Findings            []Finding `json:"findings"`
	Warnings            []string  `json:"warnings"`

	Extensions map[string]map[string]extensions.Status `json:"extensions"`
	Provider   providers.Resolution                    `json:"provider"`
	Sandbox    SandboxStatus                           `json:"sandbox"`
}

// SandboxStatus is the sandbox's tier, and why it is not the full one.
type SandboxStatus struct {
	Tier   string `json:"tier"`
	Reason string `json:"reason,omitempty"`
}

// Finding is something to put right before the bot can do its best.
type Finding struct {
	ID          string   `json:"id"`
	Kind        string   `json:"kind"`
	Severity    string   `json:"severity"`
	Modes       []string `json:"modes"`
	Finding     string   `json:"finding"`
	Remediation string   `json:"remediation"`
	FixCost     int      `json:"fix_cost"`
}

// Survey is what Readiness is made from.
type Survey struct {
	Registry *extensions.Registry
	// Committed is the repository's files.
	Committed fs.FS
	// Protocol is nil if there is none that loads, and Unloaded is then why.
	Protocol *protocol.Protocol
	Warnings protocol.Problems
	Unloaded error
	// Model is what is wrong with the default model, if anything.
	Model error
}

var (
	citedPath = regexp.MustCompile(`(?:^|[\s("'` + "`" + `])((?:[\w.-]+/)+(?:[\w-]+\.[a-z]\w*|[\s,;)` + "`" + `]|\.?$|\. ))`)
	program   = regexp.MustCompile(`^\s*(?:\w+=\S*\s+)*([\w+-][\w.+-]*)(?:\s|$)`)
)

// Assess fills in the checks, the findings and the extensions.
func (r *Readiness) Assess(s Survey) {
	r.Schema, r.Scope, r.Extensions = "snodo.ready.v2", "project", s.Registry.Inventory()
	r.Findings, r.Warnings, r.OK = []Finding{}, []string{}, s.Protocol != nil
	for _, warning := range s.Warnings {
		r.Warnings = append(r.Warnings, warning.String())
	}
	r.check(s.has(protocol.Path), Finding{
		ID: "protocol_not_committed", Severity: "blocker", FixCost: 1,
		Finding: protocol.Path + " is not committed.", Remediation: "Commit it; `init` writes one.",
	})
	if _, invalid := errors.AsType[protocol.Problems](s.Unloaded); invalid {
		r.check(false, Finding{ID: "protocol_invalid", Severity: "blocker", FixCost: 2, Finding: s.Unloaded.Error(), Remediation: "Mend the protocol."})
	}
	if s.Model != nil {
		r.add(Finding{
			ID: "model_unavailable", Kind: "workstation", Severity: "blocker", FixCost: 1,
			Finding: s.Model.Error(), Remediation: "Until then, only checks that need no model can run.",
		})
	}
	if s.Protocol != nil {
		r.ProtocolID = s.Protocol.ID
		for i := range s.Protocol.Validators {
			r.assessValidator(s, &s.Protocol.Validators[i])
		}
	}
	r.Score = int(math.Round(100 * float64(r.PassedChecks) / float64(r.TotalChecks)))
	rank := func(f Finding) int { return slices.Index([]string{"blocker", "warn", "info"}, f.Severity) }
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(rank(a)-rank(b), a.FixCost-b.FixCost, strings.Compare(a.ID, b.ID))
	})
}

func (r *Readiness) assessValidator(s Survey, v *protocol.Validator) {
	var modes []string
	for _, mode := range s.Protocol.Modes {
		if slices.Contains(mode.Validators, v.ID) && cmp.Or(r.ModeFilter, mode.ID) == mode.ID {
			modes = append(modes, mode.ID)
		}
	}
	if len(modes) == 0 {
		return
	}
	if v.Type == "architecture" && !v.JudgesSpec {
		folders := []string{"docs/decisions", "docs/adr"}
		for _, module := range s.Protocol.Modules {
			folders = append(folders, module.DecisionsPath)
		}
		r.check(slices.ContainsFunc(folders, s.has), Finding{
			ID: "no_decision_records:" + v.ID, Severity: "warn", Modes: modes, FixCost: 3,
			Finding: v.ID + " has no decision records to judge by.", Remediation: "Record the main decisions in docs/decisions.",
		})
	}
	if installed, err := s.Registry.Validators.Get("validator type", v.Type); err == nil && extensions.TraitsOf(installed).RunsTests {
		r.assessTests(s, v, modes)
	}
	var cited []string
	for _, match := range citedPath.FindAllStringSubmatch(strings.Join(v.Criteria, " "), -1) {
		cited = append(cited, strings.TrimRight(match[1], "/,;)`. \t\n"))
	}
	slices.Sort(cited)
	for _, path := range slices.Compact(cited) {
		r.check(s.has(path), Finding{
			ID: "cited_path_missing:" + v.ID + ":" + path, Severity: "warn", Modes: modes, FixCost: 2,
			Finding: fmt.Sprintf("%s cites %s, which is not committed.", v.ID, path), Remediation: "Commit it, or change the criterion.",
		})
	}
}

func (r *Readiness) assessTests(s Survey, v *protocol.Validator, modes []string) {
	command := project.DeclaredTestCommand(v.Tooling)
	if command == "" {
		command = project.TestCommand(s.Committed)
	}
	r.check(command != "", Finding{
		ID: "no_test_command:" + v.ID, Severity: "warn", Modes: modes, FixCost: 1,
		Finding: v.ID + " has no tests to run.", Remediation: "Set its tooling.test_command.",
	})
	if match := program.FindStringSubmatch(command); match != nil && exec.Command("sh", "-c", `command -v "$0"`, match[1]).Run() != nil {
		r.add(Finding{
			ID: "program_missing:" + match[1], Kind: "workstation", Severity: "warn", Modes: modes, FixCost: 2,
			Finding: fmt.Sprintf("%s runs %s, which is not on PATH.", v.ID, match[1]), Remediation: "Install it, unless preparation does.",
		})
	}
}

func (s Survey) has(path string) bool {
	_, err := fs.Stat(s.Committed, strings.TrimSuffix(path, "/"))
	return err == nil
}

// check scores one check of the repository.
func (r *Readiness) check(passed bool, otherwise Finding) {
	if r.TotalChecks++; passed {
		r.PassedChecks++
		return
	}
	otherwise.Kind = "repository"
	r.add(otherwise)
}

func (r *Readiness) add(finding Finding) {
	if finding.Kind == "repository" {
		r.RepositoryFindings++
	} else {
		r.WorkstationFindings++
	}
	finding.Modes = append([]string{}, finding.Modes...)
	r.Findings = append(r.Findings, finding)
}
