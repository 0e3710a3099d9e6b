import { expect, spyOn, test } from "bun:test";
import { ImageSession } from "../../../runtime/forensics/sessions/session";
import { openImage } from "../../../runtime/targets/image/open";
import { scratchFolder } from "../../support/folders";

test("a session's memory is collected once its last holder has left", async () => {
  const path = `${scratchFolder()}/blank.raw`;
  await Bun.write(path, Buffer.alloc(1 << 16));
  const session = new ImageSession(
    openImage(path, () => true),
    {},
    { isCurrent: () => true, forget() {} },
  );
  await session.subject({ signal: new AbortController().signal, progress() {}, warn() {} });
  using collect = spyOn(Bun, "gc");
  const hold = session.hold();
  session.release();
  await Bun.sleep(5);
  expect(collect).not.toHaveBeenCalled();
  hold[Symbol.dispose]();
  await Bun.sleep(5);
  expect(collect).toHaveBeenCalledTimes(1);
});
