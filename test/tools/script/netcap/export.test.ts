import { expect } from "bun:test";
import { exportRecording } from "../../../../runtime/plugins/netcap/export";
import { noise } from "../../../support/image-containers";
import { testWith } from "../../../support/needs";
import { recordingOf, START, tcp } from "../../../support/netcap-recordings";
import { tshark } from "./tshark";

const test = testWith("tshark");
const tcp6 = { ...tcp, local: { address: "::1", port: 40001 }, remote: { address: "fe80::1:2", port: 80 } };

function exported(connections, packets) {
  const result = exportRecording(recordingOf(connections, packets), () => true);
  return { ...result, ...tshark(result.bytes) };
}

for (const [layer, connection] of Object.entries({ ip: tcp, ipv6: tcp6 }))
  test(`tshark decodes HTTP over ${layer}, across calls and beyond one segment`, () => {
    const body = noise(200_001);
    const head = `HTTP/1.1 200 OK\r\nContent-Length: ${body.length}\r\n\r\n`;
    const capture = exported(
      [{ ...connection, closed: START + 9 }],
      [
        ["send", "GET /page HTTP/1.1\r\n"],
        ["send", "Host: here\r\n\r\n"],
        ["recv", head],
        ["recv", body],
        ["recv", ""],
      ],
    );
    expect(capture.complaints()).toEqual([]);
    expect(capture.madeUp).toEqual([]);
    expect(capture.fields("http.request", "http.request.uri", `${layer}.dst`, "frame.time_epoch")).toEqual([
      ["/page", connection.remote.address, "1700000000.000001000"],
    ]);
    expect(capture.fields("http.response", "http.response.code")).toEqual([["200"]]);
    expect(capture.fields("tcp.checksum.status != 1", "frame.number")).toEqual([]);
    expect(capture.fields("tcp.flags.fin == 1", "tcp.srcport")).toEqual([["80"], ["40001"]]);
    expect(capture.follow().server).toEqual(Buffer.concat([Buffer.from(head), body]));
  });

test("missing bytes show as gaps", () => {
  const capture = exported(
    [tcp],
    [
      ["send", "abc", { length: 10 }],
      ["send", "def"],
      ["send", "", { length: undefined }],
      ["send", "ghi"],
    ],
  );
  expect(capture.follow().client.toString().replaceAll("\0", "")).toBe(
    "abc[7 bytes missing in capture file]def[1 bytes missing in capture file]ghi",
  );
});

test("datagrams keep their peers, and a cut one its length", () => {
  const capture = exported(
    [{ protocol: "udp", local: { address: "0.0.0.0", port: 40001 } }],
    [
      ["send", "odd", { peer: { address: "127.0.0.9", port: 40002 } }],
      ["recv", "even", { peer: { address: "::1", port: 40003 } }],
      ["recv", "cu", { peer: { address: "127.0.0.9", port: 40002 }, length: 50 }],
    ],
  );
  const columns = ["_ws.col.Source", "udp.srcport", "udp.length", "udp.checksum.status", "udp.payload"];
  expect(capture.fields("udp", ...columns)).toEqual([
    ["192.0.2.1", "40001", "11", "1", "6f6464"],
    ["::1", "40003", "12", "1", "6576656e"],
    ["127.0.0.9", "40002", "58", "2", "6375"],
  ]);
  expect(capture.madeUp).toEqual([1]);
});

test("unix sockets, and the second end of a program's own connection, get made-up ends that say so", () => {
  const mirror = { protocol: "tcp", role: "server", local: tcp.remote, remote: tcp.local };
  const capture = exported(
    [tcp, mirror, { protocol: "unix_stream", remote: { address: "/run/app.sock" } }],
    [
      ["send", "one"],
      ["recv", "one", { connection: 2 }],
      ["send", "three", { connection: 3 }],
    ],
  );
  expect(capture.complaints()).toEqual([]);
  expect(capture.madeUp).toEqual([2, 3]);
  expect([0, 1, 2].map((stream) => capture.follow(stream).client.toString())).toEqual(["one", "one", "three"]);
  expect(capture.fields("frame.comment && tcp.stream == 2", "frame.comment")[0][0]).toMatch(
    /unix_stream.*remote \/run\/app.sock.*Made up: local address, local port, remote address, remote port/,
  );
});
