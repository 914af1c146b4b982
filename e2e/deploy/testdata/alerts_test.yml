rule_files: [../../../deploy/alerts.yml]

tests:
  - name: a healthy server, which lost a webhook long ago
    interval: 1m
    input_series:
      - { series: 'up{job="snodo-bot"}', values: 1+0x30 }
      - { series: 'snodo_queue_age_seconds{pool="quick"}', values: 1+0x30 }
      - { series: 'snodo_queue_age_seconds{pool="workers"}', values: 600+0x30 }
      - { series: 'snodo_deliveries_total{status="202"}', values: 0+10x30 }
      - { series: 'snodo_deliveries_total{status="503"}', values: 1+0x30 }
      - { series: snodo_rate_limit_remaining, values: 4000+0x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: everything is wrong
    interval: 1m
    input_series:
      - { series: 'up{job="snodo-bot"}', values: 0+0x30 }
      - { series: 'snodo_queue_age_seconds{pool="quick"}', values: 0+60x30 }
      - { series: 'snodo_queue_age_seconds{pool="workers"}', values: 1800+60x30 }
      - { series: 'snodo_deliveries_total{status="401"}', values: 0+1x30 }
      - { series: 'snodo_deliveries_total{status="503"}', values: _x25 1+0x5 }
      - { series: snodo_rate_limit_remaining, values: 10+0x30 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ value: 6 }]
