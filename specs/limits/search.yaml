pattern_bytes: { value: 4096, doc: Length of one pattern or text to search for. }
default_matches: { value: 100000, doc: "max_matches of a search by pattern, text, regex or YARA that gives none." }
default_value_matches: { value: 16000000, doc: max_matches of a search by type and value that gives none. }
match_preview_bytes: { value: 256, doc: Bytes of a match that its row shows. }
stored_searches: { value: 64, doc: Searches kept for mem_refine. The least recently used goes first. }
search_memory_bytes: { value: 128KiB, doc: Size above which a search's matches or snapshot move to disk. }
matchers: { value: 8, doc: Regex and YARA searches running at once. }
regex_nesting: { value: 64, doc: Depth of groups within groups in a regex. }
regex_match_bytes: { value: 64KiB, doc: Longest regex match that is found wherever it lies. }
yara_nesting: { value: 64, doc: Depth of brackets in a YARA rule. }
yara_call_nesting: { value: 8, doc: "Depth of calls within calls in a YARA condition, as in uint32(uint32(0))." }
yara_region_bytes: { value: 64MiB, doc: Largest region that YARA rules see whole. A larger one is split. }
yara_match_bytes: { value: 4096, doc: Longest match of a regular expression that YARA-X is sure to follow. }
yara_string_matches: { value: 10000, doc: Matches of one YARA string in one region. }
