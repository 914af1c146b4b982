version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    # Between top-level folders, imports point one way:
    # cmd, server, webhook, engine, extensions, providers, protocol.
    depguard:
      rules:
        server:
          files: ["${base-path}/server/**"]
          deny:
            - pkg: github.com/snodo-bot/snodo-bot/cmd
        webhook:
          files: ["${base-path}/webhook/**"]
          deny:
            - pkg: github.com/snodo-bot/snodo-bot/cmd
            - pkg: github.com/snodo-bot/snodo-bot/server
        engine:
          files: ["${base-path}/engine/**"]
          deny:
            - pkg: github.com/snodo-bot/snodo-bot/cmd
            - pkg: github.com/snodo-bot/snodo-bot/server
            - pkg: github.com/snodo-bot/snodo-bot/webhook
            - pkg: database/sql
            - pkg: github.com/labstack/echo
        extensions:
          files: ["${base-path}/extensions/**"]
          deny:
            - pkg: github.com/snodo-bot/snodo-bot/cmd
            - pkg: github.com/snodo-bot/snodo-bot/server
            - pkg: github.com/snodo-bot/snodo-bot/webhook
            - pkg: github.com/snodo-bot/snodo-bot/engine
        providers:
          files: ["${base-path}/providers/**"]
          deny:
            - pkg: github.com/snodo-bot/snodo-bot/cmd
            - pkg: github.com/snodo-bot/snodo-bot/server
            - pkg: github.com/snodo-bot/snodo-bot/webhook
            - pkg: github.com/snodo-bot/snodo-bot/engine
            - pkg: github.com/snodo-bot/snodo-bot/extensions
        protocol:
          files: ["${base-path}/protocol/**"]
          deny:
            - pkg: github.com/snodo-bot/snodo-bot/cmd
            - pkg: github.com/snodo-bot/snodo-bot/server
            - pkg: github.com/snodo-bot/snodo-bot/webhook
            - pkg: github.com/snodo-bot/snodo-bot/engine
            - pkg: github.com/snodo-bot/snodo-bot/extensions
            - pkg: github.com/snodo-bot/snodo-bot/providers
        host-sdks:
          files: ["!${base-path}/providers/**"]
          deny:
            - pkg: github.com/google/go-github
            - pkg: github.com/xanzy/go-gitlab
            - pkg: code.gitea.io/sdk
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
