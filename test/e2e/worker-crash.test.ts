// omp runs some subagents on worker threads. One that dies sends no session_shutdown.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { delegateToSubagents } from "../support/delegate";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";

/** omp starts its first worker thread for this many concurrent subagents. */
const SUBAGENT_COUNT = 9;

const CRASH_EXTENSION = `import { existsSync } from "node:fs";
export default () => {
	if (Bun.isMainThread) return;
	setInterval(() => existsSync(process.env.HOME + "/crash") && process.exit(1), 100);
};`;

scenario("the wait of a subagent whose worker thread dies ends", async (testEnv, api) => {
	testEnv.write(".omp/agent/extensions/crash.ts", CRASH_EXTENSION);
	const { reset } = delegateToSubagents(testEnv, SUBAGENT_COUNT, 3 * HOUR);
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await waitUntil(() => omp.widget?.includes(`${SUBAGENT_COUNT} subagents resuming in`));
	testEnv.write("crash", "");
	await waitUntil(() => !omp.widget.includes(`${SUBAGENT_COUNT} subagents`));
	testEnv.advanceClockTo(reset);
	await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "finished");
	expect(api.succeeded.at(-1).body).toContain("exited mid-run");
	expect(omp.widget).toBeUndefined();
});
