import assert from "node:assert/strict";
import { join } from "node:path";
import { capture } from "../support/captures";
import { engineEnv, missingEngines } from "../support/engines";
import { scratchFolder } from "../support/folders";
import { linuxImage } from "../support/images";
import { binary } from "../support/server";
import { pythonEnvironment } from "../support/volatility";
import { answerAndPeak, medians, output, timed } from "./measure";
import { mib, ms } from "./report";

const ROUNDS = 5;
const PSLIST = "linux.pslist.PsList";
/** With pslist, what triage runs on Volatility, but for shell history, of which the small guest has none. */
export const TRIAGE = [
  "linux.psscan.PsScan",
  "linux.psaux.PsAux",
  "linux.sockstat.Sockstat",
  "linux.malware.malfind.Malfind",
  "linux.malware.process_spoofing.ProcessSpoofing",
  "linux.malware.modxview.Modxview",
  "linux.malware.check_syscall.Check_syscall",
];

/** Times a plugin under the `vol` command. All runs share one cache. */
export function volatility(env = engineEnv()) {
  const bin = join(pythonEnvironment(env), "bin");
  const vol = ["env", `XDG_CACHE_HOME=${scratchFolder("vol")}`, join(bin, "python"), "-I", join(bin, "vol")];
  const options = ["--offline", "-q", "-s", join(env.PAGEWALK_HOME, "symbols")];
  return (image, plugin) => timed(() => output([...vol, ...options, "-f", image, plugin]));
}

/** The median time and the highest peak of whole processes, each with a new home folder. */
export async function ours(args, expected) {
  let peak = 0;
  const once = () =>
    timed(async () => {
      const run = await answerAndPeak([binary(), ...args, "--json"]);
      assert.match(JSON.stringify(run.answer), expected);
      assert.equal(run.answer.complete, true);
      peak = Math.max(peak, run.peak);
    });
  return { time: (await medians({ once }, ROUNDS)).once, peak };
}

const pslist = (image) => ours(["memory_run_plugin", "--image-path", image, "--plugin", "pslist"], /kthreadd/);
const triage = (image) => ours(["memory_full_triage", "--image-path", image], /memfd_executable/);

export default async function (report) {
  assert(!missingEngines, `This needs ${missingEngines}`);
  const [small, large] = [linuxImage(), capture("filled").elf];
  const vol = volatility();
  await vol(small, PSLIST);
  const smallList = { name: "pslist, 256 MiB", ...(await pslist(small)), peer: await vol(small, PSLIST) };
  const largeList = { name: "pslist, 2 GiB", ...(await pslist(large)), peer: await vol(large, PSLIST) };
  const smallTriage = { name: "full triage, 256 MiB", ...(await triage(small)), peer: smallList.peer };
  for (const plugin of TRIAGE) smallTriage.peer += await vol(small, plugin);
  const rows = [smallList, largeList, smallTriage, { name: "full triage, 2 GiB", ...(await triage(large)) }];

  report.heading("The builtin engine on Linux 6.1, as whole commands");
  report.text("pagewalk has no symbols and no cache. `vol` has both, and is timed once.");
  report.table(
    ["Command", "pagewalk", "Its peak", "`vol`"],
    rows.map(({ name, time, peak, peer }) => [name, ms(time), mib(peak), ms(peer)]),
  );
  const speed = ({ name, time, peer }, bound) => ({
    name: `Speed against \`vol\`: ${name}`,
    value: peer / time,
    ...bound,
  });
  report.targets([
    ...[smallList, largeList].flatMap((row) => [speed(row, { atLeast: 15 }), speed(row, { atLeast: 50, goal: true })]),
    speed(smallTriage, { atLeast: 30 }),
    { name: "Highest peak", value: Math.max(...rows.map(({ peak }) => peak)), atMost: 300, format: mib },
  ]);
}
