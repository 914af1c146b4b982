package coders

// agents are the commands that ship. Each one's own permission prompts and
// sandbox are off, because ours holds it, and so is all that calls home.
func agents() []Command { return []Command{claudeCode(), codex(), openCode()} }

func claudeCode() Command {
	return Command{
		Name:    "claude-cli",
		Vendors: []string{"anthropic"},
		Args: []string{
			"claude", "--print", "--bare", "--model", "{model}", "--output-format", "stream-json", "--verbose",
			"--permission-mode", "bypassPermissions", "--setting-sources", "user", "--no-session-persistence",
		},
		Env: map[string]string{
			"ANTHROPIC_BASE_URL":  "{url}",
			"ANTHROPIC_API_KEY":   "{token}",
			"DISABLE_AUTOUPDATER": "1",
			// Without this it refuses to skip its prompts as the namespace's root.
			"IS_SANDBOX": "1",

			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		},
	}
}

func codex() Command {
	return Command{
		Name:    "codex-cli",
		Vendors: []string{"openai"},
		Args: []string{
			"codex", "exec", "--json", "--model", "{model}", "--ephemeral", "--skip-git-repo-check", "--sandbox", "danger-full-access",
			"-c", `model_providers.relay={name="relay",base_url="{url}/v1",env_key="SNODO_RELAY_TOKEN",wire_api="responses"}`,
			"-c", "model_provider=relay",
			"-c", "check_for_update_on_startup=false",
			"-c", "analytics.enabled=false",
			"-c", "features.plugins=false",
			"-c", "web_search=disabled",
			"-c", "project_doc_max_bytes=0", // the brief has the default branch's AGENTS.md
			"-",
		},
		Env: map[string]string{"SNODO_RELAY_TOKEN": "{token}"},
	}
}

func openCode() Command {
	return Command{
		Name:    "opencode-cli",
		Vendors: []string{"anthropic", "openai", "gemini"},
		Args:    []string{"opencode", "run", "--format", "json", "--title", "snodo", "--model", "relay-{api}/{model}"},
		Env: map[string]string{
			"OPENCODE_CONFIG_CONTENT": `{
				"permission": "allow", "share": "disabled", "snapshot": false, "lsp": false, "formatter": false,
				"enabled_providers": ["relay-{api}"],
				"provider": {
					"relay-anthropic": {"npm": "@ai-sdk/anthropic", "options": {"baseURL": "{url}/v1", "apiKey": "{token}"}, "models": {"{model}": {}}},
					"relay-responses": {"npm": "@ai-sdk/openai", "options": {"baseURL": "{url}/v1", "apiKey": "{token}"}, "models": {"{model}": {}}},
					"relay-chat": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "{url}/v1", "apiKey": "{token}"}, "models": {"{model}": {}}},
					"relay-gemini": {"npm": "@ai-sdk/google", "options": {"baseURL": "{url}/v1beta", "apiKey": "{token}"}, "models": {"{model}": {}}}
				}
			}`,
			// It would otherwise install its plugin kit from npm at every start.
			"npm_config_offline":               "true",
			"OPENCODE_DISABLE_AUTOUPDATE":      "1",
			"OPENCODE_DISABLE_MODELS_FETCH":    "1",
			"OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
			"OPENCODE_DISABLE_PROJECT_CONFIG":  "1",
		},
	}
}
