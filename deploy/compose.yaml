# docs/how-to/host.md says what to put in deploy/.env. Then: docker compose -f deploy/compose.yaml up --build -d
name: calibrater

x-calibrater: &calibrater
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  env_file: .env
  environment:
    CALIBRATER_URL: ${CALIBRATER_URL:?the address that people will type}
    CALIBRATER_SECRET_KEY: ${CALIBRATER_SECRET_KEY:?50 random characters}
    DATABASE_URL: postgresql://calibrater:${POSTGRES_PASSWORD:?letters and digits}@postgres/calibrater
    CELERY_BROKER_URL: redis://redis:6379/0
    CALIBRATER_EMAIL_URL: ${CALIBRATER_EMAIL_URL:-}  # For alerts: smtp://USER:PASSWORD@HOST:587
    HF_HOME: /data/hub  # Downloaded models then outlast a container, and stay at one version.
  # For those, and the backup that is made before an upgrade. Nothing else needs a disk, shared or not.
  volumes: [backups:/data]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *calibrater
    ports: ["127.0.0.1:8000:8000"]  # For the TLS proxy on this host.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s

  quick-worker:
    <<: *calibrater
    command: [calibrater, worker, --lane, quick]

  long-worker:
    <<: *calibrater
    command: [calibrater, worker, --lane, long]
    deploy: {replicas: 2}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: calibrater
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, calibrater]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]  # Jobs live in the database, so the broker may start empty.

volumes:
  database:
  backups:
