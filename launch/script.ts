// Runs one of this package's scripts in a new process.

/** Stop Bun from loading a .env or bunfig.toml from the working directory, and from downloading packages. */
const ISOLATION_FLAGS = ["--no-env-file", "--config=/dev/null", "--no-install"];

/** Returns the command for `script`. It needs BUN_BE_BUN=1 in its environment, in case the runtime is omp's prebuilt binary. */
export function getScriptCommand(script: string, args: string[] = []): string[] {
	const inheritedFlags = process.execArgv.filter(flag => !ISOLATION_FLAGS.includes(flag));
	return [process.execPath, ...inheritedFlags, ...ISOLATION_FLAGS, script, ...args];
}
