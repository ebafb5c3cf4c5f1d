# The daemon and its console, and with `--profile mail` the spamd gateway. They share the daemon's socket.

name: onlearn

x-onlearn: &onlearn
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  daemon:
    <<: *onlearn
    command: [serve]
    environment:
      ONLEARN_MEMORY_BUDGET: 2GiB
    volumes: ["data:/var/lib/onlearn", "socket:/run/onlearn"]
    network_mode: none
    mem_limit: 6g
    stop_grace_period: 5m

  console:
    <<: *onlearn
    command: [console, --listen, "0.0.0.0:8750"]
    # Sets ONLEARN_CONSOLE_TOKEN and ONLEARN_METRICS_TOKEN. docs/deploying.md says how to make it.
    env_file: [console.env]
    volumes: ["socket:/run/onlearn"]
    ports: ["127.0.0.1:8750:8750"]
    depends_on: [daemon]
    mem_limit: 1g

  spamd:
    <<: *onlearn
    profiles: [mail]
    # Connections from the host come from the first address of this network.
    command: [spamd, --verdicts-on, "0.0.0.0:7830", --allow, 172.29.83.0/24, --teach-socket, /run/onlearn/teach.sock]
    # From here the host's accounts look alike, so all get the shared verdict unless that network is trusted.
    environment: [SPAMD_TRUST]
    networks: [mail]
    volumes: ["socket:/run/onlearn"]
    ports: ["127.0.0.1:783:7830"]
    depends_on: [daemon]
    mem_limit: 1g

networks:
  mail:
    ipam:
      config: [{ subnet: 172.29.83.0/24 }]

volumes:
  data:
  socket:
