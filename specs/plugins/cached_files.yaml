name: cached_files
summary: Regular files that the kernel holds in memory, deleted ones too.
input:
  pid: { type: pid, optional: true, doc: Only the files that this process has open. }
rows:
  path: { type: text, doc: The file's path. }
  virtual_address: { type: address, doc: The kernel's file object or inode. }
  physical_address: { type: u64, doc: "Given instead, before Windows 10." }
  size: { type: integer, doc: "Linux: its length." }
  pages: { type: integer, doc: "Linux: the pages that it has." }
  cached_pages: { type: integer, doc: "Linux: those in memory." }
  uid: { type: integer, doc: "Linux: its owner." }
  gid: { type: integer, doc: "Linux: its group." }
  mode: { type: text, doc: "Linux: its permissions in octal, such as 4755." }
  modify_time: { type: text, doc: "Linux: when it was last written." }
  change_time: { type: text, doc: "Linux: when it or its inode last changed. touch cannot set this." }
  access_time: { type: text, doc: "Linux: when it was last read, as far as its mount records that." }
windows:
  vol3:
    - plugin: windows.filescan.FileScan
      columns:
        path: Name
        # Before Windows 10 this column holds a physical address. From 2 to 4 GiB it could be either.
        virtual_address: { from: Offset, match: '^(0x\w{12,})$' }
        physical_address: { from: Offset, match: '^(0x(\w{1,7}|[0-7]\w{7}|\w{9,11}))$' }
    - plugin: windows.handles.Handles
      when: { Type: File }
      distinct: [virtual_address]
      columns: { path: Name, virtual_address: Offset }
linux:
  builtin: { plugin: cached_files, options: { pid: $pid } }
  vol3:
    - plugin: linux.pagecache.Files
      options: { type: REG }
      columns:
        path: FilePath
        virtual_address: InodeAddr
        size: InodeSize
        pages: InodePages
        cached_pages: CachedPages
        modify_time: ModificationTime
    - plugin: linux.lsof.Lsof
      when: { Type: REG }
      distinct: [path]
      columns: { path: { from: Path, match: "^ ?(.*)" }, size: Size, modify_time: Modified }
mac:
  vol3: { plugin: mac.list_files.List_Files, columns: { path: File Path, virtual_address: Address } }
