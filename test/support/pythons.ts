// CPythons to test on, and pystack as the peer.
import { join } from "node:path";
import { cached } from "./images";

function run(argv) {
  const { success, stdout, stderr } = Bun.spawnSync(argv);
  if (!success) throw new Error(`${argv.join(" ")} failed:\n${stderr}`);
  return stdout.toString();
}

/** conda-forge's, such as `3.14` or `3.14t`. Without its dependencies it lacks only a few modules, such as ctypes. */
export function condaPython(version) {
  const [minor, build] = [Number.parseInt(version.slice(2), 10), `*_cp${version.replace(".", "")}`];
  const spec = `python=3.${minor}.*${minor >= 13 ? `=${build}` : "=*_cpython"}`;
  const folder = cached(`cpython-${version}`, (draft) =>
    run(["micromamba", "create", "-qy", "--no-deps", "-p", draft, "-c", "conda-forge", spec]),
  );
  return join(folder, `bin/python3.${minor}`);
}

const PYSTACK = "pystack==1.7.2";

/** The start of a command line. */
export function pystack() {
  const folder = cached(PYSTACK.replace("==", "-"), (draft) =>
    run(["python3", "-m", "pip", "install", "--quiet", "--target", draft, PYSTACK]),
  );
  const python = run(["python3", "-c", "import sys; print(sys.executable, end='')"]);
  return ["env", `PYTHONPATH=${folder}`, "NO_COLOR=1", python, "-m", "pystack"];
}

/** By tid, each frame's function, file and line, innermost first. The interpreter's own trampolines, at line 0, are left out. */
export function pystackOf(pid) {
  const threads = run([...pystack(), "remote", String(pid)])
    .split("Traceback for thread ")
    .slice(1);
  const framesIn = (text) =>
    [...text.matchAll(/\(Python\) File "(.*)", line ([1-9]\d*), in (.*)/g)].map(([, file, line, name]) => [
      name,
      file,
      +line,
    ]);
  return Object.fromEntries(threads.map((text) => [Number.parseInt(text, 10), framesIn(text).reverse()]));
}
