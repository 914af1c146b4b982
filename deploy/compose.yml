# One node on SQLite. Settings go in .env, beside this file, or through the setup page.
name: snodo-bot

services:
  snodo-bot:
    build: ..
    restart: unless-stopped
    env_file:
      - path: .env
        required: false
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["data:/data"]
    stop_grace_period: 15s
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges=true
      # The full sandbox tier needs these three, and no capability.
      - seccomp=unconfined # Docker's profile refuses new namespaces and mount calls
      - apparmor=unconfined # Docker's profile refuses mounts
      - systempaths=unconfined # the kernel mounts no new /proc while parts of this one are masked

volumes:
  data:
