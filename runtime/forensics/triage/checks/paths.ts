// What a Linux path says about its file.

export const DELETED = " (deleted)";

export const linkedPath = (path: string): string => (path.endsWith(DELETED) ? path.slice(0, -DELETED.length) : path);

export const baseName = (path: string): string => linkedPath(path).slice(path.lastIndexOf("/") + 1);

/** Where only a package manager writes. */
export const isPackagePath = (path: string): boolean => /^\/(usr\/(?!local\/|tmp\/)|s?bin\/|lib\w*\/)/.test(path);

/** Where every account can write, and nothing is installed. */
export const isTemporaryPath = (path: string): boolean =>
  /^\/((var\/|usr\/)?tmp|var\/(crash|lock|spool\/samba|lib\/php\d?\/sessions?)|dev(?!\/(fd\/|stdin$))|run\/(shm|lock|user|screen|\.[^/]*))\/|^\/run\/[^/]+$/.test(
    path,
  );

/** Those, and where services write. */
export const isScratchPath = (path: string): boolean => isTemporaryPath(path) || /^\/(run|var\/www)\//.test(path);

/** Whether ls would leave out the file, or a folder above it. */
export const isHiddenPath = (path: string): boolean => path.includes("/.");

/** Folders that AppImage, go run, PyInstaller, .NET, Nuitka, Bazel and pip unpack or build a program into. */
export const isUnpackedPath = (path: string): boolean =>
  /^\/(var\/)?tmp\/(\.mount_\w+|go-build\d+|_MEI\w+|\.net|onefile_\w+|_bazel_\w+|pip-[\w-]+)\//.test(path);
