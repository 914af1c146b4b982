version: 2
project_name: snodo-bot

builds:
  - main: ./cmd/snodo-bot
    targets: [linux_amd64_v1, linux_arm64_v8.0, darwin_amd64_v1, darwin_arm64_v8.0]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/snodo-bot/snodo-bot/cmd.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "snodo-bot_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md, deploy/snodo-bot.service]

# "--build-context" puts the binary built above in the place of the Dockerfile's build stage.
dockers:
  - image_templates: ["ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-amd64"]
    goarch: amd64
    use: buildx
    build_flag_templates: [--platform=linux/amd64, --build-context=build=.]
  - image_templates: ["ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-arm64"]
    goarch: arm64
    use: buildx
    build_flag_templates: [--platform=linux/arm64, --build-context=build=.]
  - image_templates: ["ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-slim-amd64"]
    goarch: amd64
    use: buildx
    build_flag_templates: [--platform=linux/amd64, --build-context=build=., --target=slim]
  - image_templates: ["ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-slim-arm64"]
    goarch: arm64
    use: buildx
    build_flag_templates: [--platform=linux/arm64, --build-context=build=., --target=slim]

docker_manifests:
  - name_template: "ghcr.io/snodo-bot/snodo-bot:{{ .Version }}"
    image_templates:
      - "ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-amd64"
      - "ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-arm64"
  - name_template: "ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-slim"
    image_templates:
      - "ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-slim-amd64"
      - "ghcr.io/snodo-bot/snodo-bot:{{ .Version }}-slim-arm64"

release:
  draft: true
