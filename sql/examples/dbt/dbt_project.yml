name: credit
config-version: 2
profile: credit

flags:
  send_anonymous_usage_stats: false

models:
  credit:
    +materialized: table
