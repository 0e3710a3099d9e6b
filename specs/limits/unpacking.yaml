unpacked_core_bytes:
  { value: 64GiB, doc: "A zstd, lz4, xz or gzip core or minidump, unpacked. Zeroes take no disk space." }
unpacked_image_bytes: { value: 256GiB, doc: A machine's image that is compressed likewise. }
