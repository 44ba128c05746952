// The omp under test, and a bytecode cache for it. Parsing omp's 23 MB bundle is a third of each start.

import {
	existsSync,
	mkdirSync,
	readdirSync,
	readFileSync,
	realpathSync,
	rmSync,
	symlinkSync,
	writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "../..");
/** OMP_CLI runs everything on another version of omp. */
export const OMP_CLI = process.env.OMP_CLI ?? join(ROOT, "node_modules/@oh-my-pi/pi-coding-agent/dist/cli.js");

const PACKAGE_DIRECTORY = realpathSync(resolve(OMP_CLI, "../.."));
const { version } = JSON.parse(readFileSync(join(PACKAGE_DIRECTORY, "package.json"), "utf8"));
/** Inside omp's node_modules, so that the copy resolves the same dependencies. */
const CACHE_DIRECTORY = resolve(PACKAGE_DIRECTORY, "../../.cache", `omp-${version}-bun-${Bun.version}`);
const READY_MARKER = join(CACHE_DIRECTORY, "ready");

/** omp's bundle without its `// @bun` comment, with which Bun would cache no bytecode for it. */
export const CACHEABLE_OMP_CLI = join(CACHE_DIRECTORY, "package/dist/cli.js");

/** By default the transpiler's cache is under HOME, so it would be empty in every test. */
export const CACHE_ENV = {
	BUN_RUNTIME_TRANSPILER_CACHE_PATH: join(CACHE_DIRECTORY, "transpiler"),
	NODE_COMPILE_CACHE: join(CACHE_DIRECTORY, "bytecode"),
};

export const isOmpCached = () => existsSync(READY_MARKER);

function linkEntries(source, target, excludedName) {
	mkdirSync(target, { recursive: true });
	for (const name of readdirSync(source))
		if (name !== excludedName) symlinkSync(join(source, name), join(target, name));
}

/** Creates `CACHEABLE_OMP_CLI`. `runOmp` has to run it to a normal exit, at which Bun writes the bytecode. */
export async function createOmpCache(runOmp) {
	rmSync(CACHE_DIRECTORY, { recursive: true, force: true });
	linkEntries(PACKAGE_DIRECTORY, join(CACHE_DIRECTORY, "package"), "dist");
	linkEntries(join(PACKAGE_DIRECTORY, "dist"), dirname(CACHEABLE_OMP_CLI), "cli.js");
	writeFileSync(CACHEABLE_OMP_CLI, readFileSync(OMP_CLI, "utf8").replace("// @bun\n", "\n"));
	await runOmp();
	writeFileSync(READY_MARKER, "");
}
