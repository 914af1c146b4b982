package validators

import (
	"context"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// modeJudge is the type protocol. It asks whether the work belongs in the running mode.
type modeJudge struct{}

func (modeJudge) Traits() extensions.Traits {
	return extensions.Traits{AsksModel: true, JudgesTask: true}
}

func (modeJudge) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	question, err := render("protocol.txt", e)
	if err != nil {
		return protocol.Result{}, err
	}
	return ask(ctx, e, question)
}
