# Run by `make dist`, through tools/dist/build.
version: 2
project_name: cairn

snapshot:
  version_template: "{{ .Env.CAIRN_VERSION }}"

builds:
  - &program
    id: provider
    binary: terraform-provider-cairn_v{{ .Version }}
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    targets: [linux_amd64_v1]
  - { <<: *program, id: cli, main: ./hostd/cairn, binary: cairn }

  # Where only Terraform and the CLI run.
  - &elsewhere
    <<: *program
    id: provider-elsewhere
    skip: '{{ eq .Env.CAIRN_PLATFORMS "host" }}'
    targets: [linux_arm64, darwin_arm64, windows_amd64_v1]
  - { <<: *elsewhere, id: cli-elsewhere, main: ./hostd/cairn, binary: cairn }

  # A host's package and tarball unpack into a prefix, so these carry their directory.
  - { <<: *program, id: host-hostd, main: ./hostd, binary: bin/hostd }
  - { <<: *program, id: host-guest, main: ./hostd/cairn-guest, binary: bin/cairn-guest }
  - { <<: *program, id: host-cli, main: ./hostd/cairn, binary: bin/cairn }
  - { <<: *program, id: host-payments, main: ./examples/quickstart/payments, binary: lib/cairn/quickstart/payments }
  - <<: *program
    id: host-terraform
    binary: share/terraform/plugins/registry.terraform.io/cairn-runtime/cairn/{{ .Version }}/linux_amd64/terraform-provider-cairn_v{{ .Version }}
  - <<: *program
    id: host-opentofu
    binary: share/terraform/plugins/registry.opentofu.org/cairn-runtime/cairn/{{ .Version }}/linux_amd64/terraform-provider-cairn_v{{ .Version }}

archives:
  - id: provider
    ids: [provider, provider-elsewhere]
    name_template: terraform-provider-cairn_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    formats: [zip]
    files: [none*]

  - id: cli
    ids: [cli, cli-elsewhere]
    name_template: cairn-cli_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    formats: [tar.gz]
    format_overrides: [{ goos: windows, formats: [zip] }]
    files: [none*]

  - id: host
    ids: &host [host-hostd, host-guest, host-cli, host-payments, host-terraform, host-opentofu]
    name_template: cairn-host_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    formats: [tar.gz]
    builds_info: { owner: root, group: root, mode: 0755 }
    files:
      - { src: tools/dist/systemd/*.service, dst: lib/systemd/system, info: &plain { owner: root, group: root, mode: 0644 } }
      - { src: "examples/quickstart/*.{tf,sh}", dst: lib/cairn/quickstart, info: *plain }
      - { src: docs/**/*.md, dst: share/doc/cairn, info: *plain }

nfpms:
  - ids: *host
    formats: [deb]
    file_name_template: cairn_{{ .Version }}_{{ .Arch }}
    maintainer: The Cairn project
    section: admin
    priority: optional
    description: |-
      Runtime for AI agents in microVMs that checkpoint, restore and fork
      The host daemon, the cairn command and the Terraform provider.
    dependencies: [busybox-static, ca-certificates, e2fsprogs, kmod, passwd, xz-utils]
    # A host with hardware virtualization can do without it.
    recommends: [qemu-system-x86]
    bindir: /usr
    umask: 0o022
    contents:
      - { src: tools/dist/systemd/*.service, dst: /usr/lib/systemd/system/ }
      - { src: tools/dist/systemd/default, dst: /etc/default/cairn, type: config }
      - { src: "examples/quickstart/*.{tf,sh}", dst: /usr/lib/cairn/quickstart/ }
      - { src: docs, dst: /usr/share/doc/cairn, type: tree }
    scripts:
      postinstall: tools/dist/deb/postinst
      preremove: tools/dist/deb/prerm
      postremove: tools/dist/deb/postrm

# tools/dist/build writes them, as two lists.
checksum:
  disable: true
