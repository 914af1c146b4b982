package rig

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Protocol is the one that Script plays the model for. Its last key is
// execution, so a test can add to that or begin another.
const Protocol = `protocol_id: rig
name: Rig
initial_mode: build
modes:
  - {mode_id: build, name: Build, tools: [edit], validators: [safety, tests, style]}
  - {mode_id: review, name: Review, tools: [review, merge, approve, pr], validators: [defects]}
validators:
  - {validator_id: safety, validator_type: security, criteria: [as safety]}
  - {validator_id: tests, validator_type: quality, evaluation_phase: post_execute, tooling: {test_command: sh test.sh}}
  - {validator_id: style, validator_type: conventions, evaluation_phase: post_execute, severity_cap: warn, criteria: [as style]}
  - {validator_id: defects, validator_type: llm, evaluation_phase: post_execute, criteria: [as defects]}
global_constraints:
  - {constraint_id: no_secrets, description: No secrets, predicate: no_secrets_in_diff}
execution:
  max_recovery_depth: 1
`

// Files is a repository whose tests fail while any text file says BROKEN.
func Files(protocolText string) map[string]string {
	return map[string]string{protocol.Path: protocolText, "test.sh": "! grep -n BROKEN *.txt\n", "app.txt": "one\ntwo\nthree\n"}
}

var (
	taskText  = regexp.MustCompile(`(?s)<data-\w+ is="task">\n(.*?)\n</data-`)
	directive = regexp.MustCompile(`(?m)\b(WRITE|FIX) (\S+): (.*)$|\bRUN: (.*)$`)
	oldDiff   = regexp.MustCompile(`(?s)is="diff of the change request so far">.*?\n</data-`)
	diffLine  = regexp.MustCompile(`(?m)^\+\+\+ b/(\S+)|^@@ -\S+ \+(\d+)|^([ +].*)`)
)

// Script is a model that goes by words in its input, so that it answers the same
// however often and in whatever order it is asked.
//
// The coder obeys the task's lines "WRITE path: text" and "RUN: command", and
// "FIX path: text" once it has been told of a failure. The judge "safety" warns
// of a task that is RISKY and blocks one that is FORBIDDEN; "style" warns of an
// added line that is UGLY, and "defects" blocks one that is BUGGY.
func Script(call llmtest.Call) llmtest.Reply {
	text, task := call.Text(), ""
	if match := taskText.FindStringSubmatch(text); match != nil {
		task = match[1]
	}
	switch {
	case IsCoder(call):
		return code(call, task)
	case !call.Offers("submit_verdict"):
		return llmtest.Say("")
	case strings.Contains(text, "as safety") && strings.Contains(task, "FORBIDDEN"):
		return llmtest.Verdict(protocol.Blocker, "The task is forbidden.")
	case strings.Contains(text, "as safety") && strings.Contains(task, "RISKY"):
		return llmtest.Verdict(protocol.Warn, "The task is risky.")
	case strings.Contains(text, "as style"):
		return object(text, "UGLY", protocol.Warn)
	case strings.Contains(text, "as defects"):
		return object(text, "BUGGY", protocol.Blocker)
	}
	return llmtest.Verdict(protocol.Pass, "Nothing is wrong.")
}

// IsCoder tells the built-in coder's calls from the judges'.
func IsCoder(call llmtest.Call) bool { return call.Offers("finish") }

func code(call llmtest.Call, task string) (reply llmtest.Reply) {
	if !directive.MatchString(task) {
		task = call.Text() // the order is in a comment or a log
	}
	failed := strings.Contains(call.Text(), `is="what was wrong`) || strings.Contains(call.Text(), `is="log of`)
	for _, order := range directive.FindAllStringSubmatch(task, -1) {
		switch {
		case call.Turn() > 1:
		case order[4] != "":
			reply = reply.And("run_command", map[string]string{"command": order[4]})
		case order[1] == "WRITE" || failed:
			reply = reply.And("write_file", map[string]string{"path": order[2], "content": strings.ReplaceAll(order[3], `\n`, "\n") + "\n"})
		}
	}
	if len(reply.Calls) > 0 {
		return reply
	}
	return llmtest.Use("finish", map[string]string{"summary": "Did as the task says."})
}

// object finds the added lines that hold the word.
func object(text, word string, severity protocol.Severity) llmtest.Reply {
	var findings []protocol.Finding
	path, number := "", 0
	for _, match := range diffLine.FindAllStringSubmatch(oldDiff.ReplaceAllString(text, ""), -1) {
		if path = cmp.Or(match[1], path); match[2] != "" {
			number, _ = strconv.Atoi(match[2])
		} else if line := match[3]; line != "" {
			if line[0] == '+' && strings.Contains(line, word) {
				fixed := strings.ReplaceAll(line[1:], word, "fine")
				findings = append(findings, protocol.Finding{Path: path, Line: number, Message: "This line is " + strings.ToLower(word) + ".", Suggestion: fixed})
			}
			number++
		}
	}
	if len(findings) == 0 {
		return llmtest.Verdict(protocol.Pass, "Nothing is wrong.")
	}
	return llmtest.Verdict(severity, "Some lines are "+strings.ToLower(word)+".", findings...)
}
