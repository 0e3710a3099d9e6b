image_ranges: { value: 262144, doc: Ranges of physical memory in one image. }
avml_cache_bytes: { value: 8MiB, doc: Unpacked memory kept for each AVML image. }
avml_recovery_chunks:
  { value: 262144, doc: Chunks of 64 KiB that are followed to find what a cut or damaged AVML image still holds. }
kdump_bitmap_bytes: { value: 64MiB, doc: "Each of the two bitmaps of pages in a kdump file; enough for 2 TiB." }
kdump_cache_bytes: { value: 8MiB, doc: Unpacked memory kept for each kdump file. }
flattened_pieces: { value: 2097152, doc: "Pieces in a flattened dump; enough for about 30 GiB from QEMU." }
crash_dump_bitmap_bytes: { value: 32MiB, doc: "The bitmap of pages in a Windows crash dump; enough for 1 TiB." }
kernel_sign_matches: { value: 100000, doc: Places in an image that are examined for a kernel's banner or PDB record. }
kernel_signs: { value: 32, doc: Different kernels reported for one image. }
symbol_folder_entries: { value: 100000, doc: Names listed while looking for a symbol file. }
symbol_file_bytes: { value: 256MiB, doc: "One symbol file (ISF), unpacked." }
