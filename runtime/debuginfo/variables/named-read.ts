// Reads consecutive values of a type that the program's debug information describes.
import { limits } from "../../../generated/limits";
import type { Call } from "../../contract";
import { containerText } from "../../memory/containers/access";
import { containerOf } from "../../memory/containers/containers";
import { TypedObject, UnreadableMemory } from "../../memory/object";
import { overLimit, READ_TYPES, type TypedRead } from "../../memory/typed-read";
import { MAX_NESTING, spell, type Type, type Value } from "../../memory/types";
import { decodeText } from "../../memory/values";
import { didYouMean, invalidArgument, quoted, ToolError } from "../../support/errors";
import { isSecretName, isSecretValue } from "../../support/secrets/names";
import { HIDDEN, redactionNotice, redactText } from "../../support/secrets/redaction";
import { parseTypeName } from "../expression/parse";
import { resolveType } from "../expression/scope";
import { DEFAULT_DEPTH, Formatter, whyMissing } from "./format";
import type { DebugProgram } from "./program";

const isChar = (type: Type): boolean => type.kind === "integer" && type.size === 1 && type.name === "char";

/** Numbers, text, lists and records as JSON. What has no such form, as a container, is its text in `variables`. */
class Decoder {
  hasHidden = false;
  private count = 0;

  constructor(private readonly showsSecrets: boolean) {}

  /** `secretName` is that of the nearest member around it whose name tells of a secret. */
  value(object: TypedObject, secretName?: string, depth = 0): Value {
    if (++this.count > limits.typed_values) throw overLimit("There are too many values", "typed_values");
    const { type } = object;
    const isCompound = type.kind === "array" || "members" in type;
    if (depth > MAX_NESTING || (isCompound && this.isSpecial(object))) return this.special(object, secretName);
    if (type.kind === "array") {
      if (isChar(type.item())) return this.text(decodeText("cstring", object.read(0, type.size)), secretName);
      if (secretName && type.item().kind === "integer") return this.formatted(object, secretName);
      const items: Value[] = [];
      while (items.length < type.length) items.push(this.value(object.item(items.length), secretName, depth + 1));
      return items;
    }
    if ("members" in type) return this.record(object, secretName, depth);
    if (type.kind === "enum")
      return type.enumerators().find(({ value }) => value === object.integer())?.name ?? object.value();
    if (type.kind === "opaque" || (type.kind === "float" && type.size !== 4 && type.size !== 8))
      return this.formatted(object);
    return secretName && this.formatted(object, secretName) === HIDDEN ? HIDDEN : object.value();
  }

  private record(object: TypedObject, outer: string | undefined, depth: number): Value {
    const { type } = object;
    const entries: [string, Value][] = [];
    for (const base of object.bases()) {
      const value = this.value(base, outer, depth + 1);
      if (typeof value !== "object" || Object.keys(value).length > 0) entries.push([`<${base.type.name}>`, value]);
    }
    for (const member of "members" in type ? type.members() : []) {
      const { name } = member;
      const value = this.value(
        object.field(member),
        !this.showsSecrets && isSecretName(name) ? name : outer,
        depth + 1,
      );
      if (name) entries.push([name, value]);
      // The members of an anonymous member count as this type's own.
      else if (typeof value === "object") entries.push(...Object.entries(value));
    }
    return Object.fromEntries(entries);
  }

  private isSpecial(object: TypedObject): boolean {
    const { type } = object;
    try {
      return ("variants" in type && type.variants?.() !== undefined) || containerOf(object) !== undefined;
    } catch (error) {
      whyMissing(error);
      return true;
    }
  }

  private special(object: TypedObject, secretName?: string): string {
    try {
      const container = containerOf(object);
      const isShort = container?.kind === "text" && container.length <= limits.variable_characters;
      const text = isShort ? containerText(object, container.length) : undefined;
      if (text !== undefined) return this.text(text, secretName);
    } catch (error) {
      return `<${whyMissing(error)}>`;
    }
    return this.formatted(object, secretName);
  }

  private text(text: string, secretName?: string): string {
    if (this.showsSecrets) return text;
    const safe = secretName && isSecretValue(secretName, text) ? HIDDEN : redactText(text);
    this.hasHidden ||= safe !== text;
    return safe;
  }

  private formatted(object: TypedObject, secretName?: string): string {
    const { showsSecrets } = this;
    const out = new Formatter({ depth: DEFAULT_DEPTH, characters: limits.variable_characters, showsSecrets });
    const text = out.value(object, secretName);
    this.hasHidden ||= out.hasHidden;
    // A long text costs as much as many values.
    this.count += text.length >> 3;
    return text;
  }
}

function typeNamed(debug: DebugProgram, name: string, address: bigint): Type {
  const { program, session, target } = debug;
  const module = debug.factsOf(session.moduleAt(address));
  const blindSpot = (): ToolError | undefined => {
    const main = target.symbols.program();
    return main && !debug.factsOf(main) ? debug.lackOf(main.name, main.base) : undefined;
  };
  const type = (wanted: string): Type | undefined => debug.findType(wanted, { module });
  try {
    return resolveType(parseTypeName(name), { program, type });
  } catch (error) {
    if (!(error instanceof ToolError) || error.code !== "not_found") throw error;
    const blind = blindSpot();
    const what = `No type is named ${quoted(name)}${didYouMean(name, READ_TYPES)}${blind ? `. ${blind.what}` : ""}`;
    throw invalidArgument(what, `Give one of ${READ_TYPES.join(", ")}, or a type from the debug information (-g)`);
  }
}

export async function readNamed(
  program: DebugProgram,
  { name, address, count = 1 }: { readonly name: string; readonly address: bigint; readonly count?: number },
  call: Call,
): Promise<TypedRead> {
  using debug = program;
  const { hasHidden, ...read } = await debug.settle(() => {
    const type = typeNamed(debug, name, address);
    if (type.kind === "opaque")
      throw invalidArgument(`The size of ${spell(type)} is not known`, "Give length to read bytes");
    if (count * type.size > limits.typed_read_bytes)
      throw overLimit(`The values span ${count * type.size} bytes`, "typed_read_bytes");
    const decoder = new Decoder(call.gateState("sensitive") === "open");
    const values: Value[] = [];
    try {
      while (values.length < count) {
        const object = new TypedObject(debug.program, type, address + BigInt(values.length * type.size));
        object.read(0, type.size);
        values.push(decoder.value(object));
      }
    } catch (error) {
      if (!(error instanceof UnreadableMemory)) throw error;
      return { values, fault: error.fault, hasHidden: decoder.hasHidden };
    }
    return { values, hasHidden: decoder.hasHidden };
  });
  if (hasHidden) call.warn(redactionNotice(call));
  return read;
}
