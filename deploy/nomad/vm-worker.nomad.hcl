# The workers that run jobs in virtual machines. They run as root, which Firecracker's jailer needs.

variable "datacenters" {
  type    = list(string)
  default = ["*"]
}

variable "bin_dir" {
  description = "The folder that holds vm-worker, computerd, firecracker and jailer on each host. To upgrade, name another."
  type        = string
  default     = "/usr/local/bin"
}

variable "min_healthy_time" {
  description = "How long a new allocation must be healthy before the next is replaced."
  type        = string
  default     = "10s"
}

variable "driver" {
  description = "firecracker or qemu; or namespaces, for containers."
  type        = string
  default     = "firecracker"

  validation {
    condition     = contains(["firecracker", "qemu", "namespaces"], var.driver)
    error_message = "The driver is firecracker, qemu or namespaces."
  }
}

variable "min" {
  type    = number
  default = 2
}

variable "max" {
  type    = number
  default = 10
}

variable "slots" {
  description = "Jobs that a worker runs at once. The autoscaler aims for half as many, waiting or running, for each worker."
  type        = number
  default     = 8
}

variable "drain_seconds" {
  description = "How long running jobs get to end when a worker is stopped. One that outlasts it is lost."
  type        = number
  default     = 600
}

variable "machines" {
  description = "Machines that a worker has at most."
  type        = number
  default     = 8
}

variable "disk" {
  description = "MiB of disk for each allocation."
  type        = number
  default     = 102400
}

variable "args" {
  description = "More flags, such as --label, --kernel and --machine-idle."
  type        = list(string)
  default     = []
}

variable "cpu" {
  description = "MHz for each allocation."
  type        = number
  default     = 16000
}

variable "memory" {
  description = "MiB for each allocation. By default each machine may take about 5,000."
  type        = number
  default     = 40960
}

locals {
  backend = var.driver == "namespaces" ? "container" : "vm"
}

job "berth-vm-worker" {
  datacenters = var.datacenters

  # Nomad does not detect KVM, and a /dev/kvm that opens is no proof. Mark each host on which berth doctor boots a guest.
  constraint {
    attribute = "${meta.kvm}"
    value     = "true"
  }

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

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
        cooldown            = "10m"

        check "queue_depth" {
          source = "prometheus"
          query  = "sum(max by (state) (avg_over_time(berth_queue_jobs{backend=\"${local.backend}\"}[1m]))) / clamp_min(max(berth_fleet_workers{backend=\"${local.backend}\"}), 1)"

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
      name     = "berth-vm-worker"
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
      progress_deadline = "${var.drain_seconds + 900}s"
      auto_revert       = true
    }

    migrate {
      max_parallel     = 1
      min_healthy_time = var.min_healthy_time
    }

    # The cache of S3's data takes up to 4 GiB, and the machines' scratch space the rest.
    ephemeral_disk {
      size = var.disk
    }

    task "worker" {
      driver      = "raw_exec"
      kill_signal = "SIGTERM"
      # After the drain, a worker saves its machines.
      kill_timeout = "${var.drain_seconds + 180}s"

      config {
        command = "${var.bin_dir}/vm-worker"
        args = concat([
          "--id", "linux-${NOMAD_SHORT_ALLOC_ID}",
          "--state-dir", "${NOMAD_TASK_DIR}/state",
          "--monitor", "${NOMAD_ADDR_http}",
          "--log-format", "json",
          "--drain", "${var.drain_seconds}s",
          "--driver", var.driver,
          "--linux-slots", format("%d", var.slots),
          "--machines", format("%d", var.machines),
          "--qemu-accel", "kvm",
          "--firecracker", "${var.bin_dir}/firecracker",
          "--jailer", "${var.bin_dir}/jailer",
        ], var.args)
      }

      # A restart on change would stop every allocation at once. Use nomad job restart, which takes them in turn.
      template {
        destination = "secrets/berth.env"
        perms       = "600"
        env         = true
        change_mode = "noop"
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/berth-vm-worker" }}{{ range $name, $item := . }}{{ if ne $name "ca" }}
          {{ $name }}={{ $item.Value | toJSON }}{{ end }}{{ end }}{{ end }}
          NATS_CA={{ env "NOMAD_TASK_DIR" }}/ca.pem
        EOT
      }

      template {
        destination = "local/ca.pem"
        change_mode = "noop"
        data        = "{{ with nomadVar \"nomad/jobs/berth-vm-worker\" }}{{ .ca }}{{ end }}"
      }

      resources {
        cpu    = var.cpu
        memory = var.memory
      }
    }
  }
}
