# The coordinators, with the HTTP API and the console at the service berth-gateway.

variable "datacenters" {
  type    = list(string)
  default = ["*"]
}

variable "bin_dir" {
  description = "The folder that holds coordinator on each host. To upgrade, name another."
  type        = string
  default     = "/usr/local/bin"
}

variable "min_healthy_time" {
  description = "How long a new allocation must be healthy before the next is replaced."
  type        = string
  default     = "10s"
}

variable "user" {
  type    = string
  default = "berth"
}

variable "count" {
  type    = number
  default = 2
}

variable "gateway_port" {
  description = "The HTTP API's port. With 0, Nomad chooses one for each allocation."
  type        = number
  default     = 0
}

variable "shutdown_delay" {
  description = "How long a load balancer takes to notice that a coordinator has left the service."
  type        = string
  default     = "5s"
}

variable "args" {
  description = "More flags, such as --policy, --public-url and --gateway-cert."
  type        = list(string)
  default     = []
}

variable "cpu" {
  description = "MHz for each allocation."
  type        = number
  default     = 2000
}

variable "memory" {
  description = "MiB for each allocation."
  type        = number
  default     = 2048
}

job "berth-coordinator" {
  datacenters = var.datacenters
  priority    = 70

  group "coordinator" {
    count          = var.count
    shutdown_delay = var.shutdown_delay

    spread {
      attribute = "${node.unique.id}"
    }

    network {
      port "http" {}

      port "gateway" {
        static = var.gateway_port
      }
    }

    service {
      provider = "nomad"
      name     = "berth-coordinator"
      port     = "http"
      tags     = ["berth-metrics"]

      check {
        name     = "ready"
        type     = "http"
        path     = "/readyz"
        interval = "2s"
        timeout  = "3s"
      }

      # A process rides out the loss of NATS or S3, so only one that hangs is restarted.
      check {
        name     = "alive"
        type     = "http"
        path     = "/healthz"
        interval = "2s"
        timeout  = "5s"

        check_restart {
          limit = 10
          grace = "1m"
        }
      }
    }

    service {
      provider = "nomad"
      name     = "berth-gateway"
      port     = "gateway"

      check {
        name     = "ready"
        type     = "http"
        port     = "http"
        path     = "/readyz"
        interval = "2s"
        timeout  = "3s"
      }
    }

    update {
      max_parallel      = 1
      min_healthy_time  = var.min_healthy_time
      progress_deadline = "10m"
      auto_revert       = true
    }

    migrate {
      max_parallel     = 1
      min_healthy_time = var.min_healthy_time
    }

    # The cache of S3's data takes up to 4 GiB.
    ephemeral_disk {
      size = 5120
    }

    task "coordinator" {
      driver       = "raw_exec"
      user         = var.user
      kill_signal  = "SIGTERM"
      kill_timeout = "1m"

      config {
        command = "${var.bin_dir}/coordinator"
        args = concat([
          "--id", "coordinator-${NOMAD_SHORT_ALLOC_ID}",
          "--state-dir", "${NOMAD_TASK_DIR}/state",
          "--monitor", "${NOMAD_ADDR_http}",
          "--log-format", "json",
          "--gateway", "${NOMAD_ADDR_gateway}",
        ], var.args)
      }

      # A restart on change would stop every allocation at once. Use nomad job restart, which takes them in turn.
      template {
        destination = "secrets/berth.env"
        perms       = "600"
        env         = true
        change_mode = "noop"
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/berth-coordinator" }}{{ range $name, $item := . }}{{ if ne $name "ca" }}
          {{ $name }}={{ $item.Value | toJSON }}{{ end }}{{ end }}{{ end }}
          NATS_CA={{ env "NOMAD_TASK_DIR" }}/ca.pem
        EOT
      }

      template {
        destination = "local/ca.pem"
        change_mode = "noop"
        data        = "{{ with nomadVar \"nomad/jobs/berth-coordinator\" }}{{ .ca }}{{ end }}"
      }

      resources {
        cpu    = var.cpu
        memory = var.memory
      }
    }
  }
}
