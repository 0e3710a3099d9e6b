type: record
fields:
  address: { type: address, doc: "The instruction; in a caller, the return address." }
  module: { type: text, optional: true, doc: Module that holds it. }
  offset: { type: offset, optional: true, doc: From the base of the module. }
  function: { type: text, optional: true, doc: "Demangled, without parameters." }
  file: { type: text, optional: true, doc: Source file. }
  line: { type: integer, optional: true, doc: Source line. }
  inlined: { type: bool, optional: true, doc: This function was inlined into the next frame. }
  unloaded: { type: bool, optional: true, doc: The module is gone. }
  guessed: { type: bool, optional: true, doc: "Found without unwind information, so it may be wrong." }
  needs: { type: text, optional: true, doc: The file that would name this module's frames. }
  language: { type: enum, values: [python], optional: true, doc: Set on a script's frame. }
  variables: { type: list, of: variable, optional: true, doc: With backtrace's locals. }
