# Functions for a script that has started QEMU with a QMP socket named `qmp`, and has a function `fail`.

qmp_connect() {
  coproc monitor { socat - UNIX-CONNECT:qmp; }
  qmp qmp_capabilities
}

# Runs a command, and leaves its answer in `reply`.
qmp() {
  echo "{\"execute\": \"$1\", \"arguments\": {${2-}}}" >&"${monitor[1]}"
  while read -r -t 600 reply <&"${monitor[0]}"; do
    case $reply in
      '{"return"'*) return ;;
      '{"error"'*) break ;;
    esac
  done
  fail "$1 failed: $reply"
}

# Runs a command that writes to `pipe`, and puts its output in a sparse file, some MiB from the start.
save() {
  [[ -p pipe ]] || mkfifo pipe
  dd if=pipe of="$1" bs=64K seek=$(($2 * 16)) iflag=fullblock conv=sparse status=none &
  local copy=$!
  qmp "$3" "$4"
  wait "$copy"
}

save_elf() { save "$1" 0 dump-guest-memory '"paging": false, "protocol": "file:pipe"'; }

# Writes NAME.kdump-zlib, and the same for each other compression that this QEMU was built with.
save_kdumps() {
  qmp query-dump-guest-memory-capability
  for format in $(jq -r '.return.formats[] | select(test("^kdump-(zlib|lzo|snappy)$"))' <<<"$reply"); do
    save "$1.$format" 0 dump-guest-memory "\"paging\": false, \"protocol\": \"file:pipe\", \"format\": \"$format\""
  done
}

qmp_quit() { echo '{"execute": "quit"}' >&"${monitor[1]}"; }
