# Two throwaway clusters, a table that keeps changing on one, and a sync to the other. See docs/docker.md.
x-hbase: &hbase
  build:
    context: ..
    dockerfile: docker/hbase.Dockerfile
  init: true
  healthcheck:
    test: [CMD, run-hbase, check]
    interval: 5s
    start_period: 5m

x-hbferry: &hbferry
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  environment:
    XDG_CONFIG_HOME: /demo
  volumes:
    - ./hbferry.conf:/demo/hbferry/hbferry.conf:ro
    - ./customers:/usr/local/bin/customers:ro

services:
  old:
    <<: *hbase
    ports: ["127.0.0.1:19090:9090", "127.0.0.1:18080:8080"]

  new:
    <<: *hbase
    ports: ["127.0.0.1:29090:9090", "127.0.0.1:28080:8080"]

  sample:
    <<: *hbferry
    entrypoint: [customers]
    command: [load, "old:customers"]
    depends_on:
      old: {condition: service_healthy}

  writer:
    <<: *hbferry
    entrypoint: [customers]
    command: [write, "old:customers"]
    depends_on:
      sample: {condition: service_completed_successfully}

  sync:
    <<: *hbferry
    command: [sync, "old:customers", "new:customers"]
    depends_on:
      new: {condition: service_healthy}
      sample: {condition: service_completed_successfully}
