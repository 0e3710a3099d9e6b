name: disassemble
toolset: debug
summary: Disassemble x86 or arm64 code, naming the functions and data that it refers to.
effect: read
timeout: 30s
target: [live, core, image_memory]
input:
  address: { type: address, doc: "0x hex, decimal, symbol, module!symbol or module, each with an optional +offset." }
  count: { type: integer, default: 20, min: 1, max: 10000, doc: Instructions. }
  syntax: { type: enum, values: [intel, att], default: intel, doc: For x86. }
output:
  next_address: { type: address, doc: Just after the last instruction. }
rows:
  address: { type: address, doc: Where the instruction starts. }
  symbol: { type: text, optional: true, doc: The function that holds it. }
  hex: { type: bytes, doc: Its bytes. }
  text: { type: text, doc: "The instruction, then <what it refers to>. A byte that starts none is (bad)." }
backend:
  kind: handler
examples:
  - call: { pid: $program, address: main, count: 4 }
    expect: { rows: [{ symbol: main }] }
