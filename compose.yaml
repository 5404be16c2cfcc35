services:
  streetpool:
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
