name: host
summary: A Linux machine's name, kernel, boot time and taint.
rows:
  hostname: { type: text, doc: As uname gives it. }
  release: { type: text, doc: The kernel's release. }
  version: { type: text, doc: Its build. }
  machine: { type: text, doc: Its architecture. }
  boot_time: { type: text, doc: When it started. }
  capture_time: { type: text, doc: Its clock when it was captured. }
  uptime_seconds: { type: integer, doc: From the one to the other. }
  packages_changed: { type: text, doc: "When the database of dpkg, RPM, pacman or apk last changed, if it is cached." }
  provisioned: { type: text, doc: "When cloud-init finished, if that is cached." }
  unpacked: { type: text, doc: "If it runs from an initramfs, by when that was unpacked." }
  taint: { type: integer, doc: As /proc/sys/kernel/tainted. }
  taints: { type: text, doc: The names of its bits. }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: host }
mac: { unsupported: It reads Linux's own structures. }
