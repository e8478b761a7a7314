# What the checks add to docker-compose.yml: a clone to bisect, and a stand-in for Slack.
services:
  worker:
    volumes: ["../fold:/repos/fold:ro"]

  slack:
    image: python:3.11-slim-bookworm
    init: true
    working_dir: /checkout
    command: [python, -B, -m, tests.containers.slack_service]
    volumes: ["${CHECKOUT}/tests:/checkout/tests:ro", "../slack:/slack"]

volumes:
  gpu-locks: { name: "${COMPOSE_PROJECT_NAME}-gpu-locks" }  # or cleaning up would remove the machine's
