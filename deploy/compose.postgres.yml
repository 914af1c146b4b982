# Adds PostgreSQL: docker compose -f compose.yml -f compose.postgres.yml up
services:
  snodo-bot:
    environment:
      SNODO_DATABASE_URL: postgres://snodo:${POSTGRES_PASSWORD}@postgres/snodo?sslmode=disable
      SNODO_SECRET_KEY: ${SNODO_SECRET_KEY:?put the output of "openssl rand -hex 32" in .env}
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: snodo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put the output of "openssl rand -hex 32" in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first makes the database answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=snodo]
      interval: 5s
      start_period: 1m

volumes:
  postgres:
