package validators

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	submitVerdict = "submit_verdict"
	answerTokens  = 1500
	defaultTurns  = 6
	// maxIdleTurns is how many turns in a row may only repeat earlier calls.
	maxIdleTurns = 3
	// lastChances is how often a judge is told to conclude.
	lastChances = 2
)

// converse talks to the model until it gives a verdict. The tool list never
// changes and no tool is forced, since reasoning models refuse both.
func (h hearing) converse(ctx context.Context, shown material) (protocol.Result, error) {
	shared, err := render("material.txt", shown)
	if err != nil {
		return protocol.Result{}, err
	}
	request := extensions.Request{
		System: systemPrompt, Tools: h.definitions(), MaxTokens: answerTokens,
		Messages: []extensions.Message{{Text: shared, Shared: true}, {Text: h.criteria}},
	}
	turnsLeft := defaultTurns
	if h.Validator.MaxToolTurns != nil {
		turnsLeft = *h.Validator.MaxToolTurns
	}
	box, idle, problem := toolbox{Evaluation: h.Evaluation, made: map[extensions.ToolCall]int{}}, 0, ""
	for told := 0; told < lastChances; {
		if box.closed = box.closed || turnsLeft <= 1 || idle == maxIdleTurns; box.closed {
			request.Messages[len(request.Messages)-1].Text += concludePrompt
			told++
		}
		response, err := h.Model.Complete(ctx, request)
		if err != nil {
			return protocol.Result{}, err
		}
		verdict, err := h.verdictIn(response)
		if err == nil {
			return verdict, nil
		}
		problem = err.Error()
		results, repeats, err := box.answer(ctx, response.Calls, problem)
		if err != nil {
			return protocol.Result{}, err
		}
		request.Messages = append(request.Messages, response.Message, extensions.Message{Results: results})
		switch {
		case len(response.Calls) == 0:
			box.closed = true
		case repeats == len(response.Calls):
			idle++
		default:
			idle, turnsLeft = 0, turnsLeft-1
		}
	}
	return protocol.Result{}, fmt.Errorf("%s gave no verdict: %s", h.Model.Name(), problem)
}

// definitions has a fixed order, so that judges with the same tools share a cache.
func (h hearing) definitions() []extensions.ToolDefinition {
	definitions := []extensions.ToolDefinition{{Name: submitVerdict, Description: "Give your verdict.", Parameters: verdictSchema}}
	for _, name := range slices.Sorted(maps.Keys(h.Tools)) {
		definition := h.Tools[name].Definition()
		if definition.Name = name; name != submitVerdict {
			definitions = append(definitions, definition)
		}
	}
	return definitions
}

// verdictIn reads a turn's verdicts. One that is unreadable spoils the others,
// since it may have been the worst.
func (h hearing) verdictIn(response extensions.Response) (protocol.Result, error) {
	var verdicts []protocol.Result
	for _, call := range response.Calls {
		if call.Name != submitVerdict {
			continue
		}
		// A type of its own keeps a model from setting any other field of a result.
		var said struct {
			Severity, Justification string
			Findings                []protocol.Finding
			Missing                 protocol.MissingAccess `json:"tool_access_missing"`
		}
		if err := json.Unmarshal([]byte(call.Arguments), &said); err != nil {
			return protocol.Result{}, fmt.Errorf("the arguments of %s do not fit its schema: %w", submitVerdict, err)
		}
		verdict := protocol.Result{
			Severity:      protocol.Severity(strings.ToLower(strings.TrimSpace(said.Severity))),
			Justification: strings.TrimSpace(said.Justification), Findings: said.Findings, Model: response.Model,
		}
		switch {
		case !verdict.Severity.Valid():
			return protocol.Result{}, fmt.Errorf("the severity must be pass, warn or blocker, not %.40q", said.Severity)
		case verdict.Justification == "" && verdict.Severity != protocol.Pass:
			return protocol.Result{}, errors.New("an objection needs a justification")
		case h.Validator.CheckToolAccess && said.Missing != protocol.MissingAccess{}:
			verdict.ToolAccessMissing = &said.Missing
		}
		verdicts = append(verdicts, verdict)
	}
	if len(verdicts) == 0 {
		return protocol.Result{}, fmt.Errorf("%s was not called", submitVerdict)
	}
	return worst(verdicts), nil
}
