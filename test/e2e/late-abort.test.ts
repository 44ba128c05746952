// Aborts between a rejection and its countdown. No request is in flight then, so there is no aborted response to detect.

import { mkdirSync } from "node:fs";
import { acquireFileLock } from "@oh-my-pi/pi-utils/file-lock";
import { expect } from "vitest";
import { getUsagePath } from "../../store/usage-file";
import { HOUR } from "../../time";
import { expectNoRequests } from "../support/assertions";
import { delegateToSubagents } from "../support/delegate";
import { startEditor } from "../support/editor";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";

/** Each function blocks one step after the rejection, and returns `isReached` and `release` for that step. */
const BREAKPOINTS = {
	"omp reads the usage report": ({ api }) => {
		const report = Promise.withResolvers();
		let isRequested = false;
		api.interceptUsage = () => {
			if (api.rejected.length === 0) return undefined;
			isRequested = true;
			return report.promise;
		};
		return { isReached: () => isRequested, release: report.resolve };
	},
	"the extension waits for the usage report lock": async testEnv => {
		mkdirSync(testEnv.store, { recursive: true, mode: 0o700 });
		const lock = await acquireFileLock(`${getUsagePath(testEnv.store)}.anthropic`);
		return {
			isReached: async () => (await testEnv.listSessions())[0]?.state === "waiting",
			release: () => lock.release(),
		};
	},
};

async function abortDuring({ isReached, release }, abort) {
	await waitUntil(isReached);
	await abort();
	await waitForTicks();
	release();
	await waitForTicks();
}

for (const [stepName, setBreakpoint] of Object.entries(BREAKPOINTS)) {
	scenario(`an abort stops twelve subagents, on every thread, permanently while ${stepName}`, async testEnv => {
		const omp = await testEnv.startRpc();
		const breakpoint = await setBreakpoint(testEnv);
		delegateToSubagents(testEnv, 12, 3 * HOUR);
		omp.prompt(TASK);
		await abortDuring(breakpoint, () => omp.send({ type: "abort" }));
		await omp.waitForIdle();
		await waitUntil(() => !omp.widget);
		await expectNoRequests(testEnv);
		expect(await testEnv.listSessions()).toMatchObject([{ state: "idle", outcome: { kind: "cancelled" } }]);
	});

	scenario(`an editor's stop button works while ${stepName}`, async (testEnv, api) => {
		const session = await (await startEditor(testEnv))();
		const breakpoint = await setBreakpoint(testEnv);
		api.limit(3 * HOUR);
		const turn = session.prompt(TASK);
		await abortDuring(breakpoint, session.cancel);
		expect(await turn).toMatchObject({ stopReason: "cancelled" });
		await expectNoRequests(testEnv);
		expect(await session.prompt("Something else")).toMatchObject({ stopReason: "end_turn" });
		expect(api.succeeded).toHaveLength(1);
	});
}

scenario("Esc just after a rejection starts no wait", async (testEnv, api) => {
	const terminal = await testEnv.startTui();
	const breakpoint = BREAKPOINTS["omp reads the usage report"](testEnv);
	api.limit(3 * HOUR);
	await terminal.submit(TASK);
	await abortDuring(breakpoint, () => terminal.press("Escape"));
	await waitUntil(async () => (await testEnv.listSessions())[0].state === "idle");
	await expectNoRequests(testEnv);
});
