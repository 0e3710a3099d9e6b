import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { matchesIn, runsOf } from "../../../../runtime/plugins/netcap/views";
import { recordingOf, tcp } from "../../../support/netcap-recordings";

function search(connection, packets, text, ignoreCase = false) {
  const runs = runsOf(recordingOf([connection], packets), () => true);
  return [...matchesIn(runs, Buffer.from(text), ignoreCase)].map(({ offset, packet }) => [offset, packet]);
}

test("matches do not depend on where calls divide a stream", async () => {
  const word = (maxLength) => fc.string({ unit: fc.constantFrom("a", "b"), minLength: 1, maxLength });
  await fc.assert(
    fc.property(fc.array(word(5)), word(4), (pieces, needle) => {
      const packets = pieces.flatMap((piece) => [
        ["send", piece],
        ["recv", "-"],
      ]);
      const owners = pieces.flatMap((piece, index) => [...piece].map(() => 2 * index + 1));
      const expected = owners.flatMap((owner, at) => (pieces.join("").startsWith(needle, at) ? [[at, owner]] : []));
      expect(search(tcp, packets, needle)).toEqual(expected);
    }),
    { seed: 1 },
  );
});

test("no match spans a gap or two datagrams, and offsets count cut bytes", () => {
  const around = (first) => [
    ["send", "sec", first],
    ["send", "ret SECRET"],
  ];
  expect(search(tcp, around(), "secret")).toEqual([[0, 1]]);
  expect(search(tcp, around({ length: 10 }), "secret", true)).toEqual([[14, 2]]);
  expect(search(tcp, around().toSpliced(1, 0, ["send", "", { length: undefined }]), "secret")).toEqual([]);
  expect(search({ protocol: "udp" }, around(), "secret")).toEqual([]);
});
