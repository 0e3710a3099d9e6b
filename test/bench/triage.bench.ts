import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { engineEnv, missingEngines } from "../support/engines";
import { serverImage } from "../support/images";
import { binary } from "../support/server";
import { ours, TRIAGE, volatility } from "./builtin.bench";
import { output } from "./measure";
import { mib, ms } from "./report";

const PSLIST = "linux.pslist.PsList";
/** What gives the facts behind triage's checks. Reading the cached files would take further runs, which are left out. */
const MATCHING = [
  PSLIST,
  ...TRIAGE,
  "linux.bash.Bash",
  "linux.envars.Envars",
  "linux.proc.Maps",
  "linux.lsof.Lsof",
  "linux.pagecache.Files",
  "linux.lsmod.Lsmod",
  "linux.ip.Addr",
  "linux.ebpf.EBPF",
  "linux.tracing.ftrace.CheckFtrace",
  "linux.tracing.tracepoints.CheckTracepoints",
  "linux.malware.netfilter.Netfilter",
];

export default async function (report) {
  assert(!missingEngines, `This needs ${missingEngines}`);
  const [image_path, env] = [serverImage("planted"), engineEnv()];
  const exported = await output([
    "env",
    `PAGEWALK_HOME=${env.PAGEWALK_HOME}`,
    binary(),
    "memory_export_symbols",
    "--image-path",
    image_path,
  ]);
  copyFileSync(/^path: (.*)$/m.exec(exported)[1], join(env.PAGEWALK_HOME, "symbols/linux/server.json"));
  const vol = volatility(env);
  await vol(image_path, PSLIST);
  const { time, peak } = await ours(["memory_full_triage", "--image-path", image_path], /socket_shell/);
  const peers = [];
  for (const plugin of MATCHING) peers.push({ plugin, time: await vol(image_path, plugin) });
  const peer = peers.reduce((sum, one) => sum + one.time, 0);

  report.heading("Full triage of the 1 GiB server, as whole commands");
  report.text("pagewalk has no symbols and no cache. `vol` has both, and each plugin is timed once.");
  report.table(
    ["Command", "Time"],
    [
      ["`pagewalk memory_full_triage`", ms(time)],
      [`\`vol\`, the ${peers.length} plugins below`, ms(peer)],
      ...peers.map((one) => [one.plugin, ms(one.time)]),
    ],
  );
  report.targets([
    { name: "Speed against `vol`: full triage of the server", value: peer / time, atLeast: 100 },
    { name: "Peak of that triage", value: peak, atMost: 300, format: mib },
  ]);
}
