# Example Prometheus rules. They expect the scrape job to be named snodo-bot.
groups:
  - name: snodo-bot
    rules:
      - alert: SnodoDown
        expr: up{job="snodo-bot"} == 0
        for: 5m
        annotations:
          summary: The server does not answer, or refuses the scrape's token.
      - alert: SnodoCommandsWait
        expr: max(snodo_queue_age_seconds{pool="quick"}) > 120
        for: 5m
        annotations:
          summary: Labels and comments get no answer. Look in the log for a host that fails.
      - alert: SnodoNeedsWorkers
        expr: max(snodo_queue_age_seconds{pool="workers"}) > 1800
        for: 15m
        annotations:
          summary: Runs wait for over half an hour. Raise SNODO_WORKERS or add a node.
      - alert: SnodoLosesWebhooks
        # A series first appears at 1, which increase() alone does not see.
        expr: >-
          increase(snodo_deliveries_total{status="503"}[10m]) > 0
          or snodo_deliveries_total{status="503"} unless snodo_deliveries_total{status="503"} offset 10m
        annotations:
          summary: The database failed to store a webhook.
      - alert: SnodoRefusesWebhooks
        expr: increase(snodo_deliveries_total{status="401"}[30m]) > 5
        annotations:
          summary: Webhooks have the wrong signature. Compare the secret here and on the host.
      - alert: SnodoNearRateLimit
        expr: snodo_rate_limit_remaining < 100
        for: 10m
        annotations:
          summary: The host will soon make the bot wait.
