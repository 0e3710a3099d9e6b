import assert from "node:assert/strict";
import { join } from "node:path";
import { newestServer } from "../support/captures";
import { cached } from "../support/images";
import { binary } from "../support/server";
import { answerAndPeak, medians, timed } from "./measure";
import { mib, ms } from "./report";

const ROUNDS = 5;
const OURS = "SELECT DISTINCT pid, local_port FROM pslist JOIN netscan USING (pid) WHERE protocol = 'tcp'";
// In the order and with the hints that mquire's manual advises.
const THEIRS = `
  WITH p AS MATERIALIZED (SELECT * FROM tasks WHERE source = 'task_list' AND type = 'thread_group_leader'),
    n AS MATERIALIZED (SELECT * FROM network_connections)
  SELECT DISTINCT p.tgid AS pid, n.local_port
  FROM p JOIN task_open_files f ON f.task = p.virtual_address JOIN n ON n.inode = f.inode WHERE n.protocol = 'tcp'`;

const mquire = () =>
  cached("mquire", (folder) => {
    const { success, stderr } = Bun.spawnSync(["cargo", "install", "mquire", "--locked", "--root", folder]);
    assert(success, `mquire could not be installed:\n${stderr}`);
  });

export default async function (report) {
  // mquire reads no ELF image.
  const image = newestServer().planted.lime;
  const commands = {
    ours: [binary(), "memory_query", "--image-path", image, "--sql", OURS, "--json"],
    theirs: [join(mquire(), "bin/mquire"), "query", image, THEIRS],
  };
  const [ours, theirs] = [await answerAndPeak(commands.ours), await answerAndPeak(commands.theirs)];
  const found = ours.answer.rows.map(({ pid, local_port }) => `${pid}:${local_port}`);
  const expected = theirs.answer.row_list.map((row) => `${row.pid.SignedInteger}:${row.local_port.SignedInteger}`);
  assert(
    expected.length > 0 && expected.every((socket) => found.includes(socket)),
    `${found} lacks some of ${expected}`,
  );
  const time = await medians(
    {
      ours: () => timed(() => answerAndPeak(commands.ours)),
      theirs: () => timed(() => answerAndPeak(commands.theirs)),
    },
    ROUNDS,
  );

  report.heading("A join of processes with TCP sockets, as whole commands, on the newest kernel's server");
  report.table(
    ["Program", "Time", "Its largest process", "Rows"],
    [
      ["pagewalk", ms(time.ours), mib(ours.peak), found.length],
      ["mquire", ms(time.theirs), mib(theirs.peak), expected.length],
    ],
  );
  report.targets([
    { name: "Speed against mquire", value: time.theirs / time.ours, atLeast: 10 },
    { name: "Peak", value: ours.peak, atMost: 300, format: mib },
  ]);
}
