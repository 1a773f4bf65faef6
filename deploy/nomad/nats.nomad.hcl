# The NATS cluster. Allocation N runs nats-(N+1).conf of berth nats-config, on the host that has the volume berth-nats[N].

variable "datacenters" {
  type    = list(string)
  default = ["*"]
}

variable "bin_dir" {
  description = "The folder that holds nats-server on each host. To upgrade, name another."
  type        = string
  default     = "/usr/local/bin"
}

variable "min_healthy_time" {
  description = "How long a new allocation must be healthy before the next is replaced."
  type        = string
  default     = "30s"
}

variable "user" {
  type    = string
  default = "berth"
}

variable "uid" {
  description = "That user's number, which owns the server's keys."
  type        = number
  default     = 4222
}

variable "servers" {
  description = "How many servers berth nats-config was given."
  type        = number
  default     = 3
}

variable "cpu" {
  description = "MHz for each allocation."
  type        = number
  default     = 4000
}

variable "memory" {
  description = "MiB for each allocation."
  type        = number
  default     = 4096
}

job "berth-nats" {
  datacenters = var.datacenters
  priority    = 80

  group "nats" {
    count = var.servers

    # It ties each server to the host that has its data and its address. The path is in the server's configuration.
    volume "data" {
      type      = "host"
      source    = "berth-nats"
      per_alloc = true
    }

    # Monitoring shows the connections' user names, which are secrets. The other ports are in the configuration.
    network {
      port "monitor" {
        host_network = "loopback"
      }
    }

    # /healthz passes once the server's streams have caught up, so an update never costs the majority.
    service {
      provider = "nomad"
      name     = "berth-nats"
      port     = "monitor"

      check {
        name     = "current"
        type     = "http"
        path     = "/healthz"
        interval = "2s"
        timeout  = "5s"
      }
    }

    update {
      max_parallel      = 1
      min_healthy_time  = var.min_healthy_time
      healthy_deadline  = "30m"
      progress_deadline = "40m"
    }

    restart {
      delay = "5s"
      mode  = "delay"
    }

    task "nats" {
      driver = "raw_exec"
      user   = var.user

      # In lame-duck mode a server hands its streams' leadership over, and then lets its clients go.
      kill_signal  = "SIGUSR2"
      kill_timeout = "1m"

      config {
        command = "${var.bin_dir}/nats-server"
        args    = ["--config", "${NOMAD_SECRETS_DIR}/nats.conf"]
      }

      # The configuration names its certificates where berth nats-config wrote them.
      template {
        destination   = "secrets/nats.conf"
        perms         = "600"
        uid           = var.uid
        change_mode   = "signal"
        change_signal = "SIGHUP"
        data          = <<-EOT
          {{ with nomadVar "nomad/jobs/berth-nats" }}{{ $conf := index . (print "conf_" (env "NOMAD_ALLOC_INDEX")) -}}
          {{ $conf.Value | regexReplaceAll `_file: "[^"]*/` `_file: "secrets/` | regexReplaceAll `nats-\d+\.pem` `nats.pem` }}{{ end }}
          http: "{{ env "NOMAD_ADDR_monitor" }}"
          lame_duck_grace_period: 1s
          lame_duck_duration: 30s
        EOT
      }

      dynamic "template" {
        for_each = {
          "accounts.conf" = "\"accounts\""
          "ca.pem"        = "\"ca\""
          "nats.pem"      = "(print \"pem_\" (env \"NOMAD_ALLOC_INDEX\"))"
        }

        content {
          destination   = "secrets/${template.key}"
          perms         = "600"
          uid           = var.uid
          change_mode   = "signal"
          change_signal = "SIGHUP"
          data          = "{{ with nomadVar \"nomad/jobs/berth-nats\" }}{{ index . ${template.value} }}{{ end }}"
        }
      }

      env {
        GOMEMLIMIT = "${floor(var.memory * 0.75)}MiB"
      }

      resources {
        cpu    = var.cpu
        memory = var.memory
      }
    }
  }
}
