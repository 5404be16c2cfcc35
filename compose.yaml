services:
  streetpool: &service
    build: .
    image: streetpool
    ports:
      - "127.0.0.1:8000:8000"  # Drop the address to let other machines in, and set a key.
    environment:
      STREETPOOL_API_KEY: ${STREETPOOL_API_KEY:-}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s
    restart: unless-stopped

  # The same, watching the cameras of ./cameras.yaml: docker compose up --build cameras
  cameras:
    <<: *service
    profiles: [cameras]
    ports:
      - "127.0.0.1:8001:8000"
    env_file:  # The cameras' passwords, and TZ.
      - {path: .env, required: false}
    environment:
      STREETPOOL_API_KEY: ${STREETPOOL_API_KEY:-}  # It does not start without one.
      STREETPOOL_CAMERAS: /data/cameras.yaml  # The database lies beside it, so on the volume.
    volumes:
      - {type: volume, source: counts, target: /data}
      - type: bind
        source: ./cameras.yaml
        target: /data/cameras.yaml
        read_only: true
        bind: {create_host_path: false}

volumes:
  counts:
