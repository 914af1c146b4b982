package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// await waits for an expression to hold, across any navigation.
func (b browser) await(expression string) {
	b.t.Helper()
	rig.Eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && Boolean(`+expression+`)`))
		return holds
	})
}

func (b browser) see(words string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%q)", words))
}

// submit fills a form's fields, given as names and values, and presses its button.
func (b browser) submit(form string, fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.await(fmt.Sprintf(`document.querySelector('%s [name=%s]').value = %q`, form, fields[i], fields[i+1]))
	}
	b.click(form + " button")
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(document.querySelector(%q).click(), true)`, selector))
}

func (b browser) signIn(page string, who stage.Person) {
	b.do(chromedp.Navigate(page))
	b.look("login")
	b.click("a.button")
	b.submit(`form[action*="user/login"]`, "user_name", string(who), "password", giteatest.Password)
	b.click("#authorize-app")
}

// look checks that the page fits a phone, and keeps pictures in $SNODO_TEST_SCREENSHOTS.
func (b browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{390, 1100} {
		b.do(chromedp.EmulateViewport(width, 640))
		b.await("document.documentElement.scrollWidth <= innerWidth")
		for _, scheme := range []string{"dark", "light"} {
			if dir := os.Getenv("SNODO_TEST_SCREENSHOTS"); dir != "" {
				_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
					Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
				})
				require.NoError(b.t, err)
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				require.NoError(b.t, err)
				require.NoError(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o644))
			}
		}
	}
}

func TestSlowFromAnEmptyFolderToALiveRunInChromium(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "gitea")
	hold := make(chan struct{})
	model := llmtest.New(func(call llmtest.Call) llmtest.Reply {
		reply := script(call)
		if rig.IsCoder(call) {
			reply.Wait = hold
		} else if len(call.Tools) == 0 {
			reply = llmtest.Say("Hello, team.")
		}
		return reply
	})
	defer model.Close()
	host, server := giteatest.Start(t), rig.NewServer(t)
	repo := host.NewRepo(t, rig.Files(rig.Protocol))
	server.Start()

	operator := newBrowser(t)
	operator.do(chromedp.Navigate(find(t, `(http\S+/setup\?token=\S+)`, server.Log())))
	operator.look("address")
	operator.submit("main form")
	operator.click("#gitea summary")
	operator.look("host")
	operator.submit("#gitea", "url", host.URL, "token", host.Account().Token)
	operator.see("Connected as snodo-bot.")
	operator.look("model")
	operator.submit("main form", "model", llmtest.Model, "key", llmtest.Key, "url", model.URL+"/v1")
	operator.see("Hello, team.")
	operator.look("repositories")
	operator.click("[name=repo]")
	operator.submit("main form")
	operator.see("Waiting for the first delivery")
	operator.look("checklist")
	repo.Label(stage.Writer, repo.OpenIssue(stage.Writer, "Title "+markup, "WRITE app.txt: BROKEN\nFIX app.txt: "+markup), "snodo")
	operator.see("The first delivery has arrived")
	operator.submit("main form")
	var id string
	rig.Eventually(t, "the run", func() bool {
		id, _ = chromedp.Run(operator.ctx, chromedp.Evaluate[string](`fetch("api/v1/runs").then(r => r.json()).then(l => l.runs[0].id)`, chromedp.EvalAwaitPromise))
		return id != ""
	})
	repo.Label(stage.Writer, repo.OpenIssue(stage.Writer, "Drop the old tables", "RISKY"), "snodo")

	writer := newBrowser(t)
	writer.signIn(server.URL+"/runs/"+id, stage.Writer)
	writer.see("The coder is on attempt 1")
	writer.await("window.neverReloaded = true")
	close(hold)
	writer.see("Opened #")
	for _, place := range []string{"Title ", "+", "Safe, even with "} {
		writer.see(place + markup)
	}
	writer.await(`window.neverReloaded && !document.querySelector("main img, [data-live]")`)
	writer.look("run")
	for name, path := range map[string]string{"runs": "/", "repos": "/repos", "repo": "/repos/gitea/" + repo.Ref().ID, "deliveries": "/deliveries"} {
		operator.do(chromedp.Navigate(server.URL + path))
		operator.see("Sign out")
		operator.look(name)
	}

	reader := newBrowser(t)
	reader.signIn(server.URL+"/runs/"+id, stage.Reader)
	reader.see("There is no such thing")
	reader.look("error")
	for _, path := range []string{"/", "/repos", "/repos/gitea/" + repo.Ref().ID, "/api/v1/runs", "/api/v1/runs/" + id, "/api/v1/runs/" + id + "/audit", "/api/v1/runs/" + id + "/receipt"} {
		reader.do(chromedp.Navigate(server.URL + path))
		reader.await(`/There is no such thing|No runs yet|appears here|"runs":\s*\[\]/.test(document.body.innerText)`)
	}
}
