name: mem_search
toolset: live
summary: Find bytes, text, a number, a regex or YARA matches in memory.
description: >-
  Give exactly one of pattern, patterns, text, texts, type, regex or yara. To find a variable, search by type and value, let it
  change, then call mem_refine with the search_id. If the value is unknown, give type alone to snapshot writable memory.
effect: read
timeout: 10m
target: [live, core, image_memory]
input:
  pattern: { type: text, optional: true, max: 32KiB, doc: 'Hex bytes, with ? for any digit: "48 8b ?? 4?".' }
  patterns:
    type: list
    of: { type: text, max: 32KiB }
    optional: true
    min: 1
    max: 10000
    doc: Several hex patterns, found in one pass.
  text: { type: text, optional: true, max: 4096, doc: Literal text. }
  texts: { type: list, of: { type: text, max: 4096 }, optional: true, min: 1, max: 10000, doc: Several in one pass. }
  encoding: { type: enum, values: [ascii, utf-8, utf-16le], optional: true, doc: Of text or texts; utf-8 by default. }
  ignore_case: { type: bool, optional: true, doc: "For text, texts or regex." }
  type: { type: scalar_type, optional: true, doc: Type of the value to find. }
  value: { type: value, optional: true, doc: "A float matches to the digits given: 87.09 finds 87.0867." }
  exact: { type: bool, optional: true, doc: A float must equal value. }
  min: { type: value, optional: true, doc: "Instead of value, the least to find." }
  max: { type: value, optional: true, doc: The greatest. }
  regex: { type: text, optional: true, max: 16KiB, doc: JavaScript regular expression; each byte is one character. }
  yara: { type: text, optional: true, max: 2MiB, doc: "Text of YARA rules, evaluated on each region." }
  alignment:
    { type: integer, optional: true, min: 1, max: 4096, doc: "A power of two. By default the size of type, else 1." }
  module: { type: text, optional: true, max: 4096, doc: "Only this module, or a named region such as [heap]." }
  section: { type: text, optional: true, max: 128, doc: "Such as .text; of module, else of the program." }
  start: { type: address, optional: true, doc: Lowest address. }
  end: { type: address, optional: true, doc: Address after the last byte. }
  perms: { type: text, optional: true, max: 8, doc: 'Only regions with these permissions: "rw", or exactly "r-x".' }
  max_matches:
    type: integer
    optional: true
    min: 1
    max: 1000000000
    doc: Stop after this many; a search so cut cannot be refined. By default 16000000 for a value, else 100000.
  page_in: { type: bool, optional: true, doc: Also read skipped pages. This grows the process. }
one_of:
  query: [pattern, patterns, text, texts, type, regex, yara]
output:
  search_id: { type: text, doc: For mem_refine. }
  bytes_scanned: { type: integer, doc: Bytes searched. }
  bytes_skipped: { type: integer, doc: "Bytes in scope that could not be read, such as guard or non-resident pages." }
rows:
  address: { type: address, doc: Where the match starts. }
  module: { type: text, optional: true, doc: Module that holds it. }
  offset: { type: offset, optional: true, doc: From the base of the module. }
  symbol: { type: text, optional: true, doc: Symbol that holds it. }
  region: { type: text, optional: true, doc: "Name of the region, outside modules." }
  value: { type: value, optional: true, doc: "The value, for a search by type." }
  text: { type: text, optional: true, doc: The start of the match as text. }
  hex: { type: bytes, optional: true, doc: The start of the match as bytes. }
  length: { type: integer, optional: true, doc: Bytes in a regex or YARA match. }
  pattern_index: { type: integer, optional: true, doc: "Which of patterns or texts matched, from 0." }
  rule: { type: text, optional: true, doc: YARA rule that matched. }
  string: { type: text, optional: true, doc: "Its string; without one, address is the start of the region." }
  owner:
    type: enum
    values: [process, kernel, unknown]
    optional: true
    doc: "In a Linux image's physical memory. kernel: no process maps it, so also page cache and free pages."
  pid: { type: pid, optional: true, doc: A process that maps it. }
  virtual_address: { type: address, optional: true, doc: "Its address there, or in the kernel's own image." }
  mappings: { type: integer, optional: true, doc: "How often the page is mapped, if more than once." }
  shared_by:
    type: list
    optional: true
    doc: The first of those mappings.
    of:
      {
        type: record,
        fields: { pid: { type: pid, doc: Process. }, virtual_address: { type: address, doc: Address in it. } },
      }
backend:
  kind: handler
examples:
  - doc: Find a variable by its value.
    call: { pid: $program, type: i32, value: 1234567, perms: rw }
    expect: { rows: [{ symbol: gold, value: 1234567 }] }
  - doc: Find a variable whose value is known roughly.
    call: { pid: $program, type: i32, min: 1234560, max: 1234570, perms: rw }
    expect: { rows: [{ symbol: gold, value: 1234567 }] }
  - doc: Find text by its shape.
    call: { pid: $program, regex: "pagewalk ex[a-z]{5}" }
    expect: { rows: [{ text: pagewalk example }] }
