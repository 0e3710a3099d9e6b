import { expect, test } from "bun:test";
import { limits } from "../../../generated/limits";
import { html } from "../../../runtime/report/html";
import { findingsHtml, flaggedBy } from "../../../runtime/report/image/findings";
import { connectionsHtml, drawTree } from "../../../runtime/report/image/processes";
import { timelineHtml } from "../../../runtime/report/image/timeline";
import { addressSpaceHtml } from "../../../runtime/report/process/address-space";
import { heapHtml } from "../../../runtime/report/process/heap";
import { guiltyFirst, stacksHtml } from "../../../runtime/report/process/threads";

const MANY = 100_000;
const many = (make, length = MANY) => Array.from({ length }, (_, at) => make(at + 1));
const hex = (value) => `0x${value.toString(16)}`;
const LAST = new Map([[MANY, "high"]]);

function bounded(content, leftOut) {
  const { markup } = html`${content}`;
  expect(markup.length).toBeLessThan(1 << 20);
  expect(markup).toMatch(leftOut);
  return markup;
}

test("a value is text in an element and in an attribute, and a long one says that it is cut", () => {
  const value = `"'><&\u202e\u{e0041}\ud800\0`;
  const escaped = "&quot;&#x27;&gt;&lt;&amp;\\u202e\\u{e0041}\\ud800\\u0000";
  expect(html`<p title="${value}">${[value]}</p>`.markup).toBe(`<p title="${escaped}">${escaped}</p>`);
  for (const character of ["a", "\u202e"]) {
    const { markup } = html`${character.repeat(MANY)}`;
    expect(markup.slice(limits.report_text_characters)).toBe("… (cut from 100,000 characters)");
  }
});

test("of too many processes, wide or in one chain, the one with a finding stays in the tree", () => {
  for (const parentOf of [() => 1, (pid) => pid - 1]) {
    const rows = many((pid) => ({ pid, ppid: pid === 1 ? 0 : parentOf(pid), name: "sh" }));
    const markup = bounded(drawTree(rows, "linux", new Map(), LAST).body, /Left out: 97,000 of 100,000 processes/);
    expect(markup).toContain(`id="process-${MANY}"`);
  }
});

test("of too many events, the latest stay, and those of a process with a finding", () => {
  const events = many((pid) => ({ time: new Date(pid).toISOString(), source: "pslist", field: "create_time", pid }));
  const markup = bounded(timelineHtml(events, new Set(), new Map([[1, "high"]])), /Left out: 99,000 of 100,000 events/);
  for (const time of ["00:00:00.001", "00:01:40.000"]) expect(markup).toContain(time);
});

test("too many findings and sockets are counted, and no link leads to one that is left out", () => {
  const findings = many((pid) => ({ kind: "socket_shell", severity: "high", pid, summary: "", evidence: {} }));
  bounded(findingsHtml(findings, new Set(), new Map()), /Left out: 99,000 of 100,000 findings/);
  expect(flaggedBy(findings).size).toBe(limits.report_findings);
  const sockets = many((pid) => ({ pid, protocol: "tcp", local_address: "::1", local_port: 80 }));
  expect(bounded(connectionsHtml(sockets, LAST), /Left out: 99,000 of 100,000/)).toContain(`#findings-${MANY}`);
});

test("of 10,000 different stacks, those of a deadlock stay", () => {
  const frames = many((line) => ({ address: hex(line), function: "work", file: "work.c", line }), 64);
  const crash = { cause: "deadlock", deadlock: [9999, 10_000] };
  const stacks = guiltyFirst(
    many((tid) => ({ tid, tids: [tid], count: 1, frames }), 10_000),
    crash,
  );
  expect(bounded(stacksHtml(stacks, crash), /Left out: 9,900 of 10,000/).match(/deadlocked/g)).toHaveLength(2);
});

test("of too many regions, the one with the fault stays; the treemap lumps the smallest kinds", () => {
  const regions = many((at) => ({
    start: hex(at * 16),
    end: hex(at * 16 + 16),
    size: 16,
    perms: "r--p",
    path: `/${at}`,
  }));
  expect(bounded(addressSpaceHtml(regions, { fault: hex(MANY * 16) }), /Left out: 99,000/)).toContain("fault 0x186a00");
  const rows = many((at) => ({ label: `kind ${at}`, count: 1, bytes: MANY - at, held_by: `root ${at}` }));
  expect(bounded(heapHtml({ fields: {}, rows }), /Left out: 99,000/)).toContain("<title>99,850 smaller kinds");
});
