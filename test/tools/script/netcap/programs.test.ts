import { expect } from "bun:test";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { scratchFolder } from "../../../support/folders";
import { noise } from "../../../support/image-containers";
import { testWith } from "../../../support/needs";
import { startNetcap } from "./session";
import { tshark } from "./tshark";

const upload = Buffer.concat([noise(150_000), Buffer.from("END OF UPLOAD")]);
const download = noise(300_001, 1);
const response = Buffer.concat([
  Buffer.from(`HTTP/1.1 200 OK\r\nContent-Length: ${download.length}\r\n\r\n`),
  download,
]);

/** Answers one upload, and keeps the bytes that really arrived. */
async function startPeer() {
  const peer = { request: Buffer.alloc(0), clientPort: 0 };
  const server = createServer((socket) => {
    peer.clientPort = socket.remotePort;
    socket.on("data", (bytes) => {
      peer.request = Buffer.concat([peer.request, bytes]);
      if (peer.request.includes("END OF UPLOAD")) socket.end(response);
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return Object.assign(peer, { port: server.address().port, [Symbol.dispose]: () => server.close() });
}

const PYTHON = `
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
connection.request("POST", "/upload", open(sys.argv[2], "rb").read())
connection.sock.getsockname()
connection.getresponse().read()`;

const PROGRAMS = {
  curl: (port, file) => ({
    command: "curl",
    args: [
      "-qsS",
      "--noproxy",
      "*",
      "-H",
      "Expect:",
      "-o",
      `${file}.out`,
      "--data-binary",
      `@${file}`,
      `http://127.0.0.1:${port}/upload`,
    ],
  }),
  python3: (port, file) => ({
    // The name on PATH may be a shell script that starts the real one.
    command: Bun.spawnSync(["python3", "-c", "import sys; print(sys.executable)"]).stdout.toString().trim(),
    args: ["-c", PYTHON, String(port), file],
  }),
};

for (const [name, commandFor] of Object.entries(PROGRAMS))
  testWith(name, "tshark")(`${name}'s traffic is recorded exactly, and tshark reads the export`, async () => {
    using peer = await startPeer();
    await using netcap = await startNetcap();
    const file = join(scratchFolder(), "upload");
    writeFileSync(file, upload);
    const { pid } = await netcap.call("run", { ...commandFor(peer.port, file), stop_at_entry: true });
    await netcap.value("netcap.start()", { pid });
    expect(await netcap.call("resume", { pid, wait_seconds: 30 })).toMatchObject({ state: "exited", exit_code: 0 });

    const stopped = await netcap.script("return netcap.stop()");
    expect(stopped).toMatchObject({
      complete: true,
      result: { state: "stopped", sent: peer.request.length, received: response.length, gaps: 0 },
    });
    const used = (await netcap.value("netcap.connections()")).filter(({ packets }) => packets > 0);
    expect(used).toMatchObject([
      {
        protocol: "tcp",
        role: "client",
        local_port: peer.clientPort,
        remote_address: "127.0.0.1",
        remote_port: peer.port,
      },
    ]);
    const calls = await netcap.value(`(function()
      local calls = {}
      for _, packet in ipairs(netcap.packets{limit = 10000}) do calls[packet.call] = true end
      return calls
    end)()`);
    expect(calls).toEqual({ send: true, recv: true });
    expect(await netcap.value('netcap.search("END OF UPLOAD")[1].offset')).toBe(peer.request.indexOf("END OF UPLOAD"));

    const exported = await netcap.value('netcap.export{file = "exchange"}');
    const capture = tshark(exported.path);
    expect(exported.made_up_addresses).toEqual([]);
    expect(capture.follow()).toEqual({ client: peer.request, server: response });
    expect(capture.complaints()).toEqual([]);
    expect(capture.fields("http", "http.request.uri", "http.response.code", "tcp.srcport")).toEqual([
      ["/upload", "", String(peer.clientPort)],
      ["", "200", String(peer.port)],
    ]);
  });
