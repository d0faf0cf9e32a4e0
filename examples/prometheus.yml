# Scrapes two example servers. docs/exports.md has the queries.
#
#     export KV_ADMIN_TOKEN=$(openssl rand -hex 16)
#     (umask 077; echo "$KV_ADMIN_TOKEN" > prof.token)    beside this file
#     kv_server -p 8080 -a 127.0.0.1:9990 &
#     kv_server -p 8081 -a 127.0.0.1:9991 &
#     prometheus --config.file=prometheus.yml --web.listen-address=127.0.0.1:9090

scrape_configs:
  - job_name: kv_server
    scrape_interval: 5s
    authorization:
      credentials_file: prof.token
    static_configs:
      - targets: ["127.0.0.1:9990", "127.0.0.1:9991"]
