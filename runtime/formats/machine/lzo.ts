// LZO1X, as the kernel's Documentation/staging/lzo.rst describes it. The libraries on npm are native addons or need fetch.

const END_DISTANCE = 0x4000;
/** The count of the last literals, when it was this or more. */
const MANY = 4;

/** Unpacks a stream that holds exactly `size` bytes. Throws if it is damaged. */
export function unpackLzo(input: Uint8Array, size: number): Uint8Array {
  const output = new Uint8Array(size);
  let [read, written, literals] = [0, 0, 0];
  const damaged = (): Error => new Error("The LZO stream is damaged");
  const byte = (): number => {
    const value = input[read++];
    if (value === undefined) throw damaged();
    return value;
  };
  /** A field of zero is continued in the bytes that follow. */
  const lengthIn = (opcode: number, mask: number): number => {
    if (opcode & mask) return opcode & mask;
    for (let length = mask; ; length += 255) {
      const more = byte();
      if (more) return length + more;
    }
  };
  const copyLiterals = (count: number): void => {
    if (written + count > size) throw damaged();
    for (let left = count; left > 0; left--) output[written++] = byte();
    literals = Math.min(count, MANY);
  };
  /** The low two bits of `field` count the literals that follow. */
  const copyMatch = (distance: number, length: number, field: number): void => {
    if (distance > written || written + length > size) throw damaged();
    for (const end = written + length; written < end; written++) output[written] = output[written - distance] ?? 0;
    copyLiterals(field & 3);
  };

  if ((input[0] ?? 0) > 17) copyLiterals(byte() - 17);
  for (;;) {
    const opcode = byte();
    if (opcode >= 64) {
      copyMatch((byte() << 3) + ((opcode >> 2) & 7) + 1, (opcode >> 5) + 1, opcode);
    } else if (opcode >= 16) {
      const isNear = opcode >= 32;
      const length = lengthIn(opcode, isNear ? 31 : 7) + 2;
      const field = byte() | (byte() << 8);
      const distance = (field >> 2) + (isNear ? 1 : END_DISTANCE + ((opcode & 8) << 11));
      if (!isNear && distance === END_DISTANCE) break;
      copyMatch(distance, length, field);
    } else if (literals === 0) {
      copyLiterals(lengthIn(opcode, 15) + 3);
    } else {
      const distance = (byte() << 2) + (opcode >> 2);
      if (literals === MANY) copyMatch(distance + 2049, 3, opcode);
      else copyMatch(distance + 1, 2, opcode);
    }
  }
  if (written < size || read < input.length) throw damaged();
  return output;
}
