import { expect, test } from "bun:test";
import { z } from "zod";
import { loadModel } from "../../../codegen/load";
import { tools } from "../../../generated/registry";
import { toolOf } from "../../../runtime/specs/definition";
import { root } from "../../support/folders";

const SCALARS = [undefined, null, true, "false", "", "x", "/a", "de ad", "0x10", -1, 0, 1, 0.5, 2 ** 31, 5n];

/** Values on both sides of each bound, and for a list, map or record, those of each member in a sound one. */
function probes(field, sound) {
  const sizes = [field.min, field.max].flatMap((bound) => (bound === undefined ? [] : [bound - 1, bound, bound + 1]));
  const lengths = sizes.filter((size) => size >= 0 && size <= 70_000);
  const all = [...SCALARS, ...sizes, ...(field.values ?? []), [], {}, sound(field)];
  if (field.type === "text") all.push(...lengths.map((length) => "a".repeat(length)));
  if (field.type === "list") all.push(...lengths.map((length) => Array(length).fill(sound(field.of))));
  for (const item of field.of ? probes(field.of, sound) : []) all.push([item], { key: item });
  for (const [name, member] of Object.entries(field.fields ?? {}))
    all.push(...probes(member, sound).map((value) => ({ ...sound(field), [name]: value })));
  return all;
}

const soundOn = (wide, bytes) =>
  function sound({ type, of, fields, values, min = 1 }) {
    if (fields) return Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, sound(field)]));
    if (of) return type === "list" ? [sound(of)] : { key: sound(of) };
    return (
      values?.[0] ?? { text: "x", path: "/a", bool: true, bytes, address: wide, u64: wide, offset: wide }[type] ?? min
    );
  };

const outcome = (schema, value) => {
  const { data, error } = schema.safeParse(value);
  return error ? z.prettifyError(error) : { data };
};

test("a tool that the binary builds from a spec is the one that the generator writes, for every built-in spec", () => {
  const models = loadModel(root).tools;
  expect(models.map(({ name }) => name)).toEqual(tools.map(({ name }) => name));
  let accepted = 0;
  for (const [index, model] of models.entries()) {
    const [built, written] = [toolOf(model), tools[index]];
    const facts = ({ input, output, row, ...rest }) => ({ ...rest, hasRows: row !== undefined });
    expect(facts(built)).toEqual(facts(written));
    for (const side of ["input", "output", "row"].filter((one) => model[one])) {
      const sound = side === "input" ? soundOn("0x10", "de") : soundOn(16n, new Uint8Array(1));
      const whole = { ...sound({ fields: model[side] }), stranger: 1 };
      expect(outcome(built[side], whole)).toEqual(outcome(written[side], whole));
      for (const [name, field] of Object.entries(model[side])) {
        const values = probes(field, sound);
        const [ours, theirs] = [built, written].map((tool) =>
          values.map((value) => outcome(tool[side].shape[name], value)),
        );
        expect(ours, `${model.name}.${side}.${name}`).toEqual(theirs);
        accepted += ours.filter((one) => typeof one === "object").length;
      }
    }
  }
  expect(accepted).toBeGreaterThan(5000);
});
