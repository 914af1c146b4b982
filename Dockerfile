# The default target can test Go, Node and Python repositories.
# "--target slim" has no toolchain, and is the base for adding your own.
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim
ARG GO_IMAGE=docker.io/library/golang:1.26-trixie
ARG NODE_IMAGE=docker.io/library/node:24-trixie-slim
ARG UV_IMAGE=ghcr.io/astral-sh/uv:0.12

FROM ${GO_IMAGE} AS go
FROM ${NODE_IMAGE} AS node
FROM ${UV_IMAGE} AS uv

# A release replaces this stage with the binary that it has already built.
FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/snodo-bot/snodo-bot/cmd.release=${VERSION}" -o /snodo-bot ./cmd/snodo-bot

FROM ${BASE_IMAGE} AS slim
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates curl git tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --create-home snodo \
 && install -d -o snodo -g snodo -m 700 /data
COPY --from=build /snodo-bot /usr/local/bin/snodo-bot
ENV SNODO_DATA_DIR=/data SNODO_LISTEN=:8080
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /home/snodo
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD curl -fsS --noproxy '*' "http://127.0.0.1:${SNODO_LISTEN##*:}/healthz" || exit 1
# tini reaps the processes that git and plugins leave behind.
ENTRYPOINT ["tini", "--", "snodo-bot"]
CMD ["serve"]

FROM slim AS toolchains
USER root
COPY --from=go /usr/local/go /usr/local/go
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
COPY --from=uv /uv /usr/local/bin/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      g++ make pkg-config python-is-python3 python3-dev python3-pip python3-pytest python3-venv \
 && ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
 && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
 && npm install --global --cache /tmp/npm pnpm@10 yarn@1 \
 && rm -rf /var/lib/apt/lists/* /tmp/npm
ENV PATH=/usr/local/go/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 10001:10001
