# One Lakebed with its lake in MinIO. The passwords are public, so the ports stay on loopback.
name: lakebed-standalone
services:
  minio:
    image: minio/minio:RELEASE.2025-04-22T22-12-26Z
    entrypoint: ["sh", "-c", "mkdir -p /data/lake && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: lakebed
      MINIO_ROOT_PASSWORD: lakebed-example
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["lake:/data"]
  lakebed:
    build: {context: .., dockerfile: docker/Dockerfile}
    image: lakebed
    command: ["serve", "--listen", "0.0.0.0:6650", "--http", "0.0.0.0:8080", "--allow-anonymous"]
    environment:
      LAKEBED_LAKE: s3://lake/lakebed
      AWS_ENDPOINT_URL: http://minio:9000
      AWS_ACCESS_KEY_ID: lakebed
      AWS_SECRET_ACCESS_KEY: lakebed-example
      AWS_REGION: us-east-1
      AWS_ALLOW_HTTP: "true"
    ports: ["127.0.0.1:6650:6650", "127.0.0.1:8080:8080"]
    volumes: ["warm:/var/lib/lakebed"]
    # A start waits for its lake by itself.
    depends_on: [minio]
    restart: on-failure
    stop_grace_period: 30s
volumes:
  lake:
  warm:
