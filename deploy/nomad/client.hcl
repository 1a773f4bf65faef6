# What Berth's jobs need of every Nomad client. Put it in the agent's configuration folder.
# docs/deployment.md has what a host adds to it in order to run NATS, MinIO or virtual machines.

client {
  # Nomad cuts every kill_timeout to this, and its default of 30 s would cut a worker's drain short.
  max_kill_timeout = "30m"

  host_network "loopback" {
    cidr = "127.0.0.1/32"
  }
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}
