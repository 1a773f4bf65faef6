# The workers that run jobs in WebAssembly.

variable "datacenters" {
  type    = list(string)
  default = ["*"]
}

variable "bin_dir" {
  description = "The folder that holds isolate-worker on each host. To upgrade, name another."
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

variable "min" {
  type    = number
  default = 2
}

variable "max" {
  type    = number
  default = 20
}

variable "slots" {
  description = "Jobs that a worker runs at once. The autoscaler aims for half as many, waiting or running, for each worker."
  type        = number
  default     = 16
}

variable "drain_seconds" {
  description = "How long running jobs get to end when a worker is stopped. One that outlasts it is run again elsewhere."
  type        = number
  default     = 30
}

variable "code_cache" {
  description = "A folder of the user's on each host, for the compiled guest. Without it, a start takes some seconds more."
  type        = string
  default     = "/var/cache/berth"
}

variable "args" {
  description = "More flags, such as --label and --js-engine."
  type        = list(string)
  default     = []
}

variable "cpu" {
  description = "MHz for each allocation."
  type        = number
  default     = 4000
}

variable "memory" {
  description = "MiB for each allocation. Each job may take 256."
  type        = number
  default     = 6144
}

job "berth-isolate-worker" {
  datacenters = var.datacenters

  group "worker" {
    spread {
      attribute = "${node.unique.id}"
    }

    # For the Nomad Autoscaler. Every coordinator reports the same queue, so the query takes their maximum.
    scaling {
      min = var.min
      max = var.max

      policy {
        evaluation_interval = "15s"
        cooldown            = "1m"

        check "queue_depth" {
          source = "prometheus"
          query  = "sum(max by (state) (avg_over_time(berth_queue_jobs{backend=\"isolate\"}[1m]))) / clamp_min(max(berth_fleet_workers{backend=\"isolate\"}), 1)"

          strategy "target-value" {
            target         = var.slots / 2
            threshold      = 0.2
            max_scale_down = 1
          }
        }
      }
    }

    network {
      port "http" {}
    }

    service {
      provider = "nomad"
      name     = "berth-isolate-worker"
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

    # A job for a backend that has no worker fails, so the first new worker starts before any old one stops.
    update {
      canary            = 1
      auto_promote      = true
      max_parallel      = 1
      min_healthy_time  = var.min_healthy_time
      progress_deadline = "15m"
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

    task "worker" {
      driver      = "raw_exec"
      user        = var.user
      kill_signal = "SIGTERM"
      # After the drain, a worker hands its jobs back and backs up the heads that it changed.
      kill_timeout = "${var.drain_seconds + 30}s"

      config {
        command = "${var.bin_dir}/isolate-worker"
        args = concat([
          "--id", "isolate-${NOMAD_SHORT_ALLOC_ID}",
          "--state-dir", "${NOMAD_TASK_DIR}/state",
          "--monitor", "${NOMAD_ADDR_http}",
          "--log-format", "json",
          "--drain", "${var.drain_seconds}s",
          "--isolate-slots", format("%d", var.slots),
          "--code-cache", var.code_cache,
        ], var.args)
      }

      # A restart on change would stop every allocation at once. Use nomad job restart, which takes them in turn.
      template {
        destination = "secrets/berth.env"
        perms       = "600"
        env         = true
        change_mode = "noop"
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/berth-isolate-worker" }}{{ range $name, $item := . }}{{ if ne $name "ca" }}
          {{ $name }}={{ $item.Value | toJSON }}{{ end }}{{ end }}{{ end }}
          NATS_CA={{ env "NOMAD_TASK_DIR" }}/ca.pem
        EOT
      }

      template {
        destination = "local/ca.pem"
        change_mode = "noop"
        data        = "{{ with nomadVar \"nomad/jobs/berth-isolate-worker\" }}{{ .ca }}{{ end }}"
      }

      resources {
        cpu    = var.cpu
        memory = var.memory
      }
    }
  }
}
