// Holds the builtin engine to what each guest's own /proc said, through the binary and with no other engine.
// PAGEWALK_TEST_CAPTURES adds captures: recipes of test/support/captures.ts, or folders, with commas between.
import { afterAll, describe, expect } from "bun:test";
import { existsSync } from "node:fs";
import {
  CAPTURE_PROGRAMS,
  CHOSEN_CAPTURES,
  capture,
  captureIn,
  isRecipe,
  NEWEST_SERVER,
} from "../../../support/captures";
import { linuxImage, linuxTruth } from "../../../support/images";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { testWithShared } from "../../../support/shared";
import { TRUTH_CHECKS } from "./truth-checks";

const CAPTURE_TIME = 900_000;

const sharedImage = (name) => ({
  name,
  test: testWithShared("linux-images"),
  open: () => ({ elf: linuxImage(name), truth: linuxTruth(name) }),
});
const ownCapture = (name) => ({
  name,
  test: isRecipe(name) ? testWith(...CAPTURE_PROGRAMS) : testWith(),
  open: () => (isRecipe(name) ? capture(name) : captureIn(name)),
});
const captures = new Set(["6.12-la57", ...CHOSEN_CAPTURES.filter((name) => name !== NEWEST_SERVER)]);

for (const { name, test, open } of [...["6.1", "5.10"].map(sharedImage), ...[...captures].map(ownCapture)]) {
  describe(name, () => {
    let opened: Promise<unknown> | undefined;
    let server: Awaited<ReturnType<typeof startServer>> | undefined;
    afterAll(() => server?.close());

    async function start() {
      const { elf, raw, truth } = open();
      server = await startServer(["--toolsets", "image,triage,live"]);
      /** A whole answer about the image. */
      async function ask(tool, input = {}) {
        const reply = await server.callAll(tool, { image_path: elf, ...input });
        expect(reply.complete === false ? reply : "complete").toBe("complete");
        return reply;
      }
      async function rows(plugin, input = {}) {
        const reply = await ask("memory_run_plugin", { plugin, limit: 1000, ...input });
        expect(reply.engine).toBe("builtin");
        return reply.rows;
      }
      return { truth, ask, rows, containers: [elf, ...(raw && existsSync(raw) ? [raw] : [])] };
    }

    for (const [fact, check] of Object.entries(TRUTH_CHECKS)) {
      test(
        fact,
        async () => {
          opened ??= start();
          await check(await opened);
        },
        CAPTURE_TIME,
      );
    }
  });
}
