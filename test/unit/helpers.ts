import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** The fake clock starts here. */
export const START_TIME = Date.UTC(2030, 0, 1, 22);

export const createFailure = (more = {}) => ({
	provider: "anthropic",
	model: "sonnet",
	kind: "limit",
	detail: "refused",
	requestedAt: START_TIME - 100,
	at: START_TIME,
	...more,
});

export function createWindow(id, percent, resetsIn) {
	return {
		id,
		label: `Claude ${id}`,
		percent,
		exhausted: percent >= 100,
		resetsAt: resetsIn === undefined ? undefined : START_TIME + resetsIn,
	};
}

export const createAccountUsage = (id, ...windows) => ({ id, name: id, windows });

export function createTempDirectory() {
	const dir = realpathSync(mkdtempSync(join(tmpdir(), "oar-")));
	onTestFinished(() => rmSync(dir, { recursive: true }));
	return dir;
}
