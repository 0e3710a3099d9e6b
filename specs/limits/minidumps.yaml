breakpad_file_bytes: { value: 1GiB, doc: "One Breakpad symbol file, or what LLVM prints of one PDB." }
breakpad_file_records:
  { value: 4194304, doc: "Functions, unwind entries and names that are read from one Breakpad symbol file." }
minidump_annotations: { value: 1024, doc: Crashpad annotations read from one minidump. }
