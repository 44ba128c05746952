// The process that `up` starts in a tmux pane to work through the backlog. It exits when no active backlog has work.

import { SECOND } from "../time";
import { Runner } from "./runner";
import { acquireRunnerLock } from "./runner-lock";

/** A probe of the lock holds it for a moment. */
const LOCK_TIMEOUT_MS = SECOND;

// An omp that the runner starts would otherwise act as Bun.
delete process.env.BUN_BE_BUN;

const lock = acquireRunnerLock(LOCK_TIMEOUT_MS);
if (lock) {
	const runner = new Runner(lock);
	for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) {
		process.on(signal, () => {
			runner.abort();
			process.exit(0);
		});
	}
	await runner.run();
}
process.exit(0);
