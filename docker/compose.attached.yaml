# A Pulsar broker, and a Lakebed that turns all of public/default into tables.
name: lakebed-attached
services:
  pulsar:
    image: apachepulsar/pulsar:4.2.4
    command: ["bin/pulsar", "standalone", "--no-functions-worker", "--no-stream-storage"]
    ports: ["127.0.0.1:6650:6650", "127.0.0.1:8080:8080"]
    volumes: ["pulsar:/pulsar/data"]
    healthcheck:
      test: ["CMD", "bin/pulsar-admin", "topics", "list", "public/default"]
      interval: 10s
      timeout: 20s
      retries: 30
  lakebed:
    build: {context: .., dockerfile: docker/Dockerfile}
    image: lakebed
    command: ["serve", "--http", "0.0.0.0:8081", "--allow-anonymous"]
    environment:
      LAKEBED_ATTACH: pulsar://pulsar:6650
      LAKEBED_ATTACH_ADMIN: http://pulsar:8080
      LAKEBED_TOPICS: persistent://public/default/.*
      LAKEBED_LAKE: /var/lib/lakebed/lake
    ports: ["127.0.0.1:8081:8081"]
    volumes: ["lake:/var/lib/lakebed"]
    depends_on:
      pulsar: {condition: service_healthy}
    restart: on-failure
volumes:
  pulsar:
  lake:
