download_bytes: { value: 4GiB, doc: One debug file from a debuginfod or symbol server. }
download_time: { value: 10m, doc: "All the downloads of one call, which do not count towards its own deadline." }
download_silence: { value: 20s, doc: How long a server may send nothing. }
download_cache_bytes: { value: 16GiB, doc: Downloaded debug files that are kept. The oldest go first. }
sysroot_entries: { value: 30000, doc: "Files and folders of a sysroot that are searched by id, from the top down." }
mini_debug_info_bytes: { value: 256MiB, doc: "A module's .gnu_debugdata section, unpacked." }
