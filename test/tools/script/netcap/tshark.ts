import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../../support/folders";

const CHECKS = ["ip", "tcp", "udp"].flatMap((protocol) => ["-o", `${protocol}.check_checksum:TRUE`]);
// Some of the ports that the kernel picks belong to other protocols, whose decoders would complain.
const ANY_PORT_IS_HTTP = ["-d", "tcp.port==1024-65535,http"];

/** tshark's views of a capture, given as bytes or a path. It resolves no names. */
export function tshark(capture) {
  const path = typeof capture === "string" ? capture : join(scratchFolder("pcap"), "capture.pcapng");
  if (path !== capture) writeFileSync(path, capture);
  function lines(...args) {
    const { success, stdout, stderr } = Bun.spawnSync([
      "tshark",
      "-n",
      "-r",
      path,
      ...CHECKS,
      ...ANY_PORT_IS_HTTP,
      ...args,
    ]);
    if (!success) throw new Error(`tshark failed: ${stderr}`);
    return stdout.toString().split("\n").filter(Boolean);
  }
  const fields = (filter, ...names) =>
    lines("-Y", filter, "-T", "fields", ...names.flatMap((name) => ["-e", name])).map((line) => line.split("\t"));

  return {
    fields,
    /** Warnings and errors, such as a bad checksum or sequence number. */
    complaints: () => fields("_ws.expert.severity >= warning || tcp.analysis.flags", "_ws.expert.message").flat(),
    /** What each end of a TCP stream sent, as tshark reassembles it. */
    follow(stream = 0) {
      const rows = lines("-q", "-z", `follow,tcp,raw,${stream}`).filter((line) => /^\t?[0-9a-f]+$/.test(line));
      const side = (indented) =>
        Buffer.from(rows.flatMap((row) => (row.startsWith("\t") === indented ? row.trim() : [])).join(""), "hex");
      return { client: side(false), server: side(true) };
    },
  };
}
