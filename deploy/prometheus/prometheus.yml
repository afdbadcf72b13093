global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: reviewpulse
    # Compose's DNS gives an address for each replica.
    dns_sd_configs: [{names: [consumer], type: A, port: 9464}]
