kernel_walk_entries:
  { value: 500000, doc: Entries of one list or tree in a Linux image. Past it the answer is partial. }
image_argument_bytes: { value: 2MiB, doc: "The arguments, or the environment, of one process in a Linux image." }
image_cached_mappings: { value: 30000, doc: Mappings of a Linux image's processes that are kept once read. }
linux_groups: { value: 1024, doc: Supplementary groups of one process in a Linux image that are listed. }
