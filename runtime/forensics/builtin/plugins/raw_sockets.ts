import { toHex } from "../../../contract";
import { rawSocketReader, tabledRawSockets } from "../../../kernel/hooks/raw-sockets";
import { guarded } from "../../../kernel/hooks/walks";
import { heldFiles } from "../holders";
import { builtinPlugin } from "../plugin";
import { serviceFinder } from "../services";

export const plugin = builtinPlugin("raw_sockets", function* (context) {
  const { kernel, onGap } = context;
  const describe = rawSocketReader(kernel, onGap);
  const serviceOf = serviceFinder(kernel);
  const listed = new Set<bigint>();
  for (const held of heldFiles(context, ["socket"])) {
    yield undefined;
    if (!held) continue;
    const { object, fd, holder } = held;
    yield* guarded(`Descriptor ${fd} of pid ${holder.pid}`, onGap, () => {
      const sock = object.follow("sk");
      const facts = sock && describe(sock);
      if (facts) listed.add(sock.address);
      if (!facts) return [];
      return [{ ...holder, service: facts.family === "netlink" ? undefined : serviceOf(holder.pid), fd, ...facts }];
    });
  }
  for (const sock of tabledRawSockets(kernel, onGap)) {
    if (!listed.has(sock.address))
      yield* guarded(`The socket at ${toHex(sock.address)}`, onGap, () => [describe(sock)]);
    listed.add(sock.address);
  }
});
