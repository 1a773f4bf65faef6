# MinIO, for a fleet that has no other S3. Allocation N runs on the host that has the volume berth-minio[N].
# One server has one copy of the data: to survive the loss of its host, run four or more.

variable "datacenters" {
  type    = list(string)
  default = ["*"]
}

variable "bin_dir" {
  description = "The folder that holds minio on each host. To upgrade, name another."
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

variable "servers" {
  type    = number
  default = 1
}

variable "drives" {
  description = "The volume's folder or, for several servers, MinIO's list of all: http://minio{1...4}.internal:9000/var/lib/minio."
  type        = string
  default     = "/var/lib/minio"
}

variable "port" {
  type    = number
  default = 9000
}

variable "cpu" {
  description = "MHz for each allocation."
  type        = number
  default     = 2000
}

variable "memory" {
  description = "MiB for each allocation."
  type        = number
  default     = 4096
}

job "berth-minio" {
  datacenters = var.datacenters
  priority    = 80

  group "minio" {
    count = var.servers

    volume "data" {
      type      = "host"
      source    = "berth-minio"
      per_alloc = true
    }

    network {
      port "s3" {
        static = var.port
      }
    }

    service {
      provider = "nomad"
      name     = "berth-minio"
      port     = "s3"

      check {
        name     = "writable"
        type     = "http"
        path     = "/minio/health/cluster"
        interval = "2s"
        timeout  = "5s"
      }
    }

    # MinIO's servers must all be of one release, so they restart together. Workers hold their jobs' changes meanwhile.
    update {
      max_parallel     = var.servers
      min_healthy_time = var.min_healthy_time
    }

    restart {
      delay = "5s"
      mode  = "delay"
    }

    task "minio" {
      driver       = "raw_exec"
      user         = var.user
      kill_timeout = "30s"

      config {
        command = "${var.bin_dir}/minio"
        args    = ["server", "--quiet", "--json", "--address", "${NOMAD_ADDR_s3}", var.drives]
      }

      env {
        HOME                  = "${NOMAD_TASK_DIR}"
        MINIO_UPDATE          = "off"
        MINIO_BROWSER         = "off"
        MINIO_CALLHOME_ENABLE = "off"
      }

      template {
        destination = "secrets/minio.env"
        perms       = "600"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/berth-minio" }}{{ range $name, $item := . }}
          {{ $name }}={{ $item.Value | toJSON }}{{ end }}{{ end }}
        EOT
      }

      resources {
        cpu    = var.cpu
        memory = var.memory
      }
    }
  }
}
