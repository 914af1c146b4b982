package web

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
)

// chooseModel stores a model only once it has answered.
func (w *site) chooseModel(c echo.Context) (notice string, err error) {
	live, name := w.Live(), field(c, "model")
	changes := map[string]string{"SNODO_MODEL": name}
	vendor, _, _ := strings.Cut(name, "/")
	if variables, ok := map[string][2]string{
		"anthropic": {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"},
		"openai":    {"OPENAI_API_KEY", "OPENAI_BASE_URL"},
		"gemini":    {"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"},
	}[vendor]; ok {
		for i, typed := range []string{field(c, "key"), field(c, "url")} {
			changes[variables[i]] = cmp.Or(typed, live.Config.Getenv(variables[i]))
		}
		w.Redactor.Add(field(c, "key"))
	}
	vendors := llm.New(func(name string) string { return cmp.Or(changes[name], live.Config.Getenv(name)) }, live.Config.Endpoints)
	vendors.Transport = live.Vendors.Transport
	model, _ := vendors.For(llm.Choice{Default: name}).Open(extensions.Judging, "", unmetered{})

	ctx, cancel := context.WithTimeout(c.Request().Context(), 45*time.Second)
	defer cancel()
	answer, err := model.Complete(ctx, extensions.Request{
		MaxTokens: 100, Messages: []extensions.Message{{Text: "Greet a team that has just installed you, in one short sentence."}},
	})
	if err != nil {
		return "", fmt.Errorf("the model did not answer: %w", err)
	}
	return fmt.Sprintf("%s answered: “%s”", name, report.Clip(answer.Text, 300)), w.save(c.Request().Context(), changes)
}

// unmetered is for the one greeting, which belongs to no repository's budget.
type unmetered struct{}

func (unmetered) Allow(context.Context) error                           { return nil }
func (unmetered) Spend(context.Context, string, extensions.Usage) error { return nil }
